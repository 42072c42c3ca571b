package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	firstProgress  = "Starting"
	maxFilesListed = 10
)

// consultAndPrint prints the answer: on a terminal as it arrives, and anywhere else once it is whole, since a pipe
// cannot take text back after a retry. A pipe gets only the answer, and the details go to stderr.
func (a *app) consultAndPrint(ctx context.Context, b *backend, request consult.Request,
) (result consult.Result, err error) {
	if obeysEscapes(os.Stdout) && !a.json {
		result, err = stream(ctx, b, request)
	} else {
		var stop func()
		request.Progress, stop = spinner(firstProgress)
		result = b.Consult(ctx, request)
		stop()
		if a.json {
			err = printJSON(result)
		} else if result.Response != "" {
			fmt.Fprint(os.Stderr, text.Plain(panelMarkdown(result.Opinions)))
			err = printText(result.Response + "\n")
		}
	}
	if !a.json {
		printDetails(result)
	}
	if result.Error != nil {
		return result, result.Error
	}
	return result, err
}

// stream shows a draft of the answer as it arrives, and then replaces the draft with the result.
func stream(ctx context.Context, b *backend, request consult.Request) (consult.Result, error) {
	restore := hideTyping(os.Stdout, false)
	defer restore()
	s, renderer := newScreen(os.Stdout), newRenderer(os.Stdout)
	var draft draft
	progress, stop := animate(s, firstProgress, func() []string {
		renderer.Width, _ = s.Size()
		return renderer.Render(draft.text())
	})
	request.Progress, request.OnOpinions, request.OnEvent = progress, draft.setPanel, draft.apply
	result := b.Consult(ctx, request)
	stop()
	lines := renderer.Render(panelMarkdown(result.Opinions) + result.Response)
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	return result, s.Finish(lines)
}

// panelMarkdown is what goes above a panel's comparison: each model's verdict and answer. It is empty if fewer than
// two models answered, since nothing is then compared. Answers are quoted, so an open code fence ends with its answer.
func panelMarkdown(opinions []consult.Opinion) string {
	var sections []string
	for _, opinion := range opinions {
		if opinion.Error != nil {
			continue // A note says why this model failed.
		}
		s := cmp.Or(opinion.Synthesis, &consult.Synthesis{})
		var verdicts []string
		if known(s.Agreement) {
			verdicts = append(verdicts, s.Agreement)
		}
		if known(s.Confidence) {
			verdicts = append(verdicts, s.Confidence+" confidence")
		}
		heading := strings.TrimSuffix(opinion.Model+": "+strings.Join(verdicts, ", "), ": ")
		answer := opinion.Response
		if !strings.Contains(answer, s.Recommendation) {
			answer += "\n\nRecommendation: " + s.Recommendation
		}
		sections = append(sections, "## "+heading+"\n\n"+text.Indent("> ", answer)+"\n")
	}
	if len(sections) < 2 {
		return ""
	}
	return strings.Join(sections, "") + "## Comparison\n\n"
}

func known(verdict string) bool { return verdict != "" && verdict != "unknown" }

// printDetails prints to stderr what the result says beside the answer, and ends with the footer.
func printDetails(result consult.Result) {
	add := func(label string, contents ...string) {
		for _, content := range contents {
			if known(content) && result.Response != "" {
				printLabelled(os.Stderr, fmt.Sprintf("%-16s", label+":"), strings.ReplaceAll(content, "\t", " "))
			}
		}
	}
	s := cmp.Or(result.Synthesis, &consult.Synthesis{})
	add("Agreement", s.Agreement)
	add("Confidence", s.Confidence)
	add("Disputed", s.Disputed...)
	add("Alternative", s.Alternatives...)
	add("Recommendation", s.Recommendation)
	for _, e := range s.Evidence {
		label := "Evidence"
		if !e.Verified {
			label = "Unverified"
		}
		add(label, fmt.Sprintf("%s:%d  %s", e.Path, e.Line, e.Quote))
	}
	for _, source := range result.Sources {
		add("Source", source.Title+"  "+source.URL)
	}
	add("Files read", strings.Join(text.First(result.FilesRead, maxFilesListed), ", "))
	note(result.Notes...)
	noteRedactions(result.Redactions)
	ids := []string{result.ConsultationID}
	if result.Stored && result.Thread != "" {
		ids = append(ids, "thread "+result.Thread)
	}
	footer(result.Model, time.Duration(result.ExecutionTime*float64(time.Second)), result.Usage, ids...)
}

var (
	jsonFence = regexp.MustCompile("(?im)^[ \t]*```json")
	// closedFence matches the end of a fenced block, once more text has followed it.
	closedFence = regexp.MustCompile("\n[ \t]*```\\s*\n\\s*\\S")
	// unfinishedLine matches a last line that may be the start of a fence. It also matches [END], which ends each
	// answer of a signed-in Gemini CLI.
	unfinishedLine = regexp.MustCompile("(^|\n)[ \t]*(`+\\w*|\\[END\\]\\s*)$")
)

// A draft is the answer so far, built from a consultation's events. It is safe for concurrent use.
type draft struct {
	mu    sync.Mutex
	panel string // the answers that the reply compares
	blind string // the first answer and the heading below it, once the comparison has begun
	reply llm.Draft
}

func (d *draft) apply(event llm.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch event.Kind {
	case llm.StartEvent:
		d.blind, d.reply = "", llm.Draft{}
	case llm.FollowUpEvent:
		first, _ := d.reply.Text()
		d.blind, d.reply = visible(first+"\n")+consult.ComparisonHeading, llm.Draft{}
	default:
		d.reply.Apply(event)
	}
}

func (d *draft) setPanel(opinions []consult.Opinion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.panel = panelMarkdown(opinions)
}

func (d *draft) text() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	reply, _ := d.reply.Text()
	return d.panel + d.blind + visible(reply)
}

// visible hides an unfinished answer from its last unclosed json fence on, because that may be the closing
// block, which is not meant for people. A fence counts as closed only once more text follows it.
func visible(answer string) string {
	answer = unfinishedLine.ReplaceAllString(answer, "")
	if fences := jsonFence.FindAllStringIndex(answer, -1); fences != nil {
		if last := fences[len(fences)-1][0]; !closedFence.MatchString(answer[last:]) {
			answer = answer[:last]
		}
	}
	return strings.TrimSpace(answer)
}
