package forge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

// jobSummaryBytes stays below the 1 MiB that a step may write.
const jobSummaryBytes = 1_000_000

// A Workflow is the run of GitHub Actions or Gitea Actions that started the program. Outside one it is empty.
type Workflow struct {
	Running bool
	Number  int // of the event's pull request, or 0
	// NoSecrets is true for a fork's or Dependabot's pull request, whose runs are given no secrets.
	NoSecrets bool
	// MergeQueue is true for a merge queue's run, which has no pull request.
	MergeQueue bool

	summaryPath string
}

// ReadWorkflow reads the runner's variables and its event. After an error, only the event's fields are missing.
func ReadWorkflow(getenv func(string) string) (Workflow, error) {
	name, path := getenv("GITHUB_EVENT_NAME"), getenv("GITHUB_EVENT_PATH")
	w := Workflow{summaryPath: getenv("GITHUB_STEP_SUMMARY"), MergeQueue: name == "merge_group"}
	w.Running = getenv("GITHUB_ACTIONS") == "true" || w.summaryPath != ""
	if path == "" {
		return w, nil
	}
	var event struct {
		PullRequest *pullInfo `json:"pull_request"`
		Issue       struct {
			Number      int
			PullRequest *struct{} `json:"pull_request"`
		}
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	if err != nil {
		return w, fmt.Errorf("reading the event in GITHUB_EVENT_PATH: %w", err)
	}
	switch pr := event.PullRequest; {
	case pr != nil:
		w.Number = pr.Number
		fork := pr.Head.Repo.FullName != cmp.Or(pr.Base.Repo.FullName, getenv("GITHUB_REPOSITORY"))
		// pull_request_target runs the base's workflow, which has its secrets.
		w.NoSecrets = (fork || pr.User.Login == "dependabot[bot]") && name != "pull_request_target"
	case event.Issue.PullRequest != nil: // a comment on a pull request
		w.Number = event.Issue.Number
	}
	return w, nil
}

// Summarize adds Markdown to the workflow's job summary, if there is one.
func (w Workflow) Summarize(markdown string) error {
	if w.summaryPath == "" {
		return nil
	}
	file, err := os.OpenFile(w.summaryPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = io.WriteString(file, markdown+"\n")
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("writing the job summary: %w", err)
	}
	return nil
}

// Show shows a review that could not be posted. It goes into the job summary, and each finding is written to log as
// a workflow command, which GitHub shows beside the code without any permission.
func (w Workflow) Show(result *report.Report, log io.Writer) error {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	separators := strings.NewReplacer(":", "%3A", ",", "%2C")
	escape := func(content string) string { return data.Replace(report.Inert(content)) }
	for _, f := range result.Findings {
		level := [...]string{"error", "error", "warning", "notice"}[f.Severity.Order()]
		path, title := separators.Replace(escape(f.Path)), separators.Replace(escape(f.Title))
		first, last := f.CurrentLines()
		_, err := fmt.Fprintf(log, "::%s file=%s,line=%d,endLine=%d,title=%s::%s\n",
			level, path, first, last, title, escape(report.Message(f)))
		if err != nil {
			return err
		}
	}
	return w.Summarize(result.Markdown(nil, jobSummaryBytes))
}
