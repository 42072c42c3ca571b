package github

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

const jobSummaryBytes = 1_000_000 // a step may write 1 MiB

// Summarize adds Markdown to the workflow's job summary, if there is one.
func (e Env) Summarize(markdown string) error {
	if e.summaryPath == "" {
		return nil
	}
	file, err := os.OpenFile(e.summaryPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = io.WriteString(file, markdown+"\n")
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("writing the job summary: %w", err)
	}
	return nil
}

// ShowInWorkflow shows a report that could not be posted: in the job summary and, as annotations, on log.
func (e Env) ShowInWorkflow(result *report.Report, log io.Writer) error {
	return errors.Join(annotate(log, result), e.Summarize(result.Markdown(nil, jobSummaryBytes)))
}

// annotate writes each finding as a workflow command, which GitHub shows beside
// the code without any permission.
func annotate(log io.Writer, result *report.Report) error {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	separators := strings.NewReplacer(":", "%3A", ",", "%2C")
	escape := func(text string) string { return data.Replace(report.Inert(text)) }
	for _, f := range result.Findings {
		level := "warning"
		switch f.Severity {
		case finding.Critical, finding.High:
			level = "error"
		case finding.Low:
			level = "notice"
		}
		first, last := f.CurrentLines()
		if _, err := fmt.Fprintf(log, "::%s file=%s,line=%d,endLine=%d,title=%s::%s\n", level,
			separators.Replace(escape(f.Path)), first, last, separators.Replace(escape(f.Title)), escape(report.Message(f))); err != nil {
			return err
		}
	}
	return nil
}
