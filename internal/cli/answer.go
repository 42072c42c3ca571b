package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/screen"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	firstProgress  = "Starting"
	labelWidth     = len("Recommendation: ")
	maxFilesListed = 10
)

// consultQuietly shows only progress, on stderr.
func (a *app) consultQuietly(ctx context.Context, b *backend, request consult.Request) consult.Result {
	progress, stop := a.spinner(firstProgress)
	defer stop()
	request.Progress = progress
	return b.Consult(ctx, request)
}

// consultAndPrint prints the answer: on a terminal as it arrives, and anywhere
// else once it is whole, since a pipe cannot take text back after a retry.
func (a *app) consultAndPrint(ctx context.Context, b *backend, request consult.Request) (consult.Result, error) {
	var result consult.Result
	var err error
	if s := newScreen(a.stdout); s != nil {
		restore := hideTyping(a.stdout.(*os.File))
		defer restore()
		result, err = stream(ctx, b, request, s)
	} else {
		result = a.consultQuietly(ctx, b, request)
		answer := strings.Split(result.Response, "\n")
		lines := separated(verdictLines(result.Opinions, 0), answer, detailLines(result, 0))
		err = a.printText(strings.Join(lines, "\n"))
	}
	a.notes(result.Notes...)
	a.noteRedactions(result.Redactions)
	ids := []string{result.ConsultationID}
	if result.Stored && result.Thread != "" {
		ids = append(ids, "thread "+result.Thread)
	}
	a.footer(result.Model, time.Duration(result.ExecutionTime*float64(time.Second)), result.Usage, ids...)
	if _, shown := terminal(a.stderr); !shown && result.Error == nil && result.Stored && result.Thread != "" {
		a.notes(fmt.Sprintf("this is %s in the thread %q", result.ConsultationID, result.Thread))
	}
	if result.Error != nil {
		return result, result.Error
	}
	return result, err
}

// stream shows a draft of the answer as it arrives, and then replaces the draft with the result.
func stream(ctx context.Context, b *backend, request consult.Request, s *screen.Screen) (consult.Result, error) {
	renderer := newRenderer(s.Out)
	var draft draft
	var opinions atomic.Pointer[[]consult.Opinion]
	request.OnOpinions = func(given []consult.Opinion) { opinions.Store(&given) }
	firstWidth := renderer.Width // verdicts that have scrolled off must not change
	an := animate(s, firstProgress, func() screen.Frame {
		renderer.Width, _ = s.Size()
		frame := renderer.Render(draft.text())
		if given := opinions.Load(); given != nil {
			verdicts := append(verdictLines(*given, firstWidth), "")
			frame.Lines, frame.Settled = slices.Concat(verdicts, frame.Lines), len(verdicts)+frame.Settled
		}
		return frame
	})
	request.Progress = an.progress
	request.OnEvent = func(event llm.Event) {
		draft.apply(event)
		an.redraw()
	}
	result := b.Consult(ctx, request)
	an.stop()
	answer := renderer.Render(result.Response).Lines
	lines := separated(verdictLines(result.Opinions, firstWidth), answer, detailLines(result, renderer.Width))
	return result, s.Finish(lines)
}

// separated puts an empty line after each part that has text.
func separated(parts ...[]string) []string {
	var lines []string
	for _, part := range parts {
		if strings.Join(part, "") != "" {
			lines = slices.Concat(lines, part, []string{""})
		}
	}
	return lines
}

// hanging puts label before content, and indents the further lines to match. A width of 0 wraps nothing.
func hanging(label, content string, width int) []string {
	if width > 0 {
		width = max(width-len(label), 10)
		content = strings.ReplaceAll(content, "\t", " ")
	}
	lines := screen.Wrap(text.Plain(content), width)
	for i, line := range lines {
		lines[i] = label + line
		label = strings.Repeat(" ", len(label))
	}
	return lines
}

func known(verdict string) bool { return verdict != "" && verdict != "unknown" }

func verdictLines(opinions []consult.Opinion, width int) []string {
	var lines []string
	for _, opinion := range opinions {
		var verdicts []string
		s := cmp.Or(opinion.Synthesis, &consult.Synthesis{})
		if known(s.Agreement) {
			verdicts = append(verdicts, s.Agreement)
		}
		if known(s.Confidence) {
			verdicts = append(verdicts, s.Confidence+" confidence")
		}
		gist, _, _ := strings.Cut(cmp.Or(s.Recommendation, opinion.Response), "\n\n")
		if opinion.Error != nil {
			verdicts, gist = []string{"failed"}, opinion.Error.Message
		}
		heading := opinion.Model + ": " + cmp.Or(strings.Join(verdicts, ", "), "answered")
		lines = slices.Concat(lines, hanging("", heading, width), hanging("  ", gist, width))
	}
	return lines
}

func detailLines(result consult.Result, width int) []string {
	if result.Response == "" {
		return nil
	}
	var lines []string
	add := func(label string, contents ...string) {
		for _, content := range contents {
			if known(content) {
				lines = append(lines, hanging(fmt.Sprintf("%-*s", labelWidth, label+":"), content, width)...)
			}
		}
	}
	if s := result.Synthesis; s != nil {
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
	}
	width = 0 // an address must stay whole to be followed
	for _, source := range result.Sources {
		add("Source", source.Title+"  "+source.URL)
	}
	if len(result.FilesRead) > maxFilesListed {
		add("Files read", fmt.Sprintf("%d (--json lists them)", len(result.FilesRead)))
	} else {
		add("Files read", strings.Join(result.FilesRead, ", "))
	}
	return lines
}
