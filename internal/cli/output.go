package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// fill joins parts into lines of at most width columns. It never breaks a part, so that a path, an id or a flag can
// be copied whole. A width of 0 gives one line.
func fill(parts []string, separator string, width int) []string {
	lines, used := parts[:1:1], ansi.StringWidth(parts[0])
	for _, part := range parts[1:] {
		used += ansi.StringWidth(separator + part)
		if width > 0 && used > width {
			lines, used = append(lines, part), ansi.StringWidth(part)
		} else {
			lines[len(lines)-1] += separator + part
		}
	}
	return lines
}

// hanging wraps content to a width, with label before its first line and the others indented to match.
func hanging(label, content string, width int) string {
	if width > 0 {
		width = max(width-len(label), 10)
	}
	var lines []string
	for line := range strings.SplitSeq(text.Plain(content), "\n") {
		lines = append(lines, fill(strings.Split(line, " "), " ", width)...)
	}
	return label + strings.Join(lines, "\n"+strings.Repeat(" ", len(label))) + "\n"
}

// printLabelled prints a labelled line, which is wrapped if the stream is a terminal.
func printLabelled(stream io.Writer, label, content string) {
	width, _ := terminal(stream)
	fmt.Fprint(stream, hanging(label, content, width))
}

func (a *app) printError(failure *fault.Error) {
	printLabelled(a.stderr, "error: ", failure.Message)
	printLabelled(a.stderr, "hint: ", failure.Hint)
}

// notes prints what the user should know beside a result.
func (a *app) notes(notes ...string) {
	for _, note := range notes {
		printLabelled(a.stderr, "note: ", note)
	}
}

func (a *app) noteRedactions(count int) {
	if count > 0 {
		a.notes(fmt.Sprintf("secrets redacted: %d", count))
	}
}

// printText prints text from anywhere, with nothing in it that a terminal would obey.
func (a *app) printText(content string) error {
	_, err := io.WriteString(a.stdout, text.Plain(content))
	return err
}

// printJSON prints a value for a program, escaped as [text.JSON] describes.
func (a *app) printJSON(value any) error {
	encoded, err := text.JSON(value)
	if err != nil {
		return err
	}
	_, err = io.WriteString(a.stdout, encoded)
	return err
}

// footer ends `ask` and `review` with what they cost. It goes to stderr, so a pipe gets only the answer. The ids say
// where the result is stored.
func (a *app) footer(model string, took time.Duration, usage llm.Usage, ids ...string) {
	if usage.APICalls == 0 {
		return
	}
	tokens := "" // An answer that was stopped has no count.
	if usage.InputTokens > 0 {
		tokens = fmt.Sprintf("%d tokens in, %d out", usage.InputTokens, usage.OutputTokens)
	}
	if usage.ThoughtTokens > 0 {
		tokens += fmt.Sprintf(", %d thinking", usage.ThoughtTokens)
	}
	parts := []string{model, fmt.Sprintf("%.1f s", took.Seconds()), text.Plural(usage.APICalls, "API call")}
	parts = text.AppendNew(text.AppendNew(parts, tokens), ids...)
	width, _ := terminal(a.stderr)
	a.printFaint(strings.Join(fill(parts, " · ", width), "\n"))
}

func (a *app) printFaint(content string) {
	fmt.Fprintln(a.stderr, newRenderer(a.stderr).Faint(text.Plain(content)))
}

// printMarkdown renders text on a terminal, and prints it as it is anywhere else.
func (a *app) printMarkdown(markdown string) error {
	if s := newScreen(a.stdout); s != nil {
		return s.Finish(newRenderer(a.stdout).Render(markdown).Lines)
	}
	return a.printText(markdown)
}
