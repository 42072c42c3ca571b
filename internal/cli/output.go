package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func (a *app) printError(failure *fault.Error) {
	fmt.Fprintf(a.stderr, "error: %s\nhint: %s\n", text.Plain(failure.Message), text.Plain(failure.Hint))
}

// notes prints what the user should know beside a result.
func (a *app) notes(notes ...string) {
	for _, note := range notes {
		fmt.Fprintln(a.stderr, "note:", text.Plain(note))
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

// footer ends `ask` and `review` with what they cost. It goes to stderr, so a pipe gets only the answer, and only
// if that is a terminal. The ids say where the result is stored. A line breaks only between parts, so that an id can
// be copied.
func (a *app) footer(model string, took time.Duration, usage llm.Usage, ids ...string) {
	width, shown := terminal(a.stderr)
	if usage.APICalls == 0 || !shown {
		return
	}
	parts := []string{fmt.Sprintf("%.1f s", took.Seconds()), text.Plural(usage.APICalls, "API call")}
	if usage.InputTokens > 0 { // An answer that was stopped has no count.
		parts = append(parts, usage.Tokens())
	}
	lines := []string{model}
	for _, part := range text.AppendNew(parts, ids...) {
		if longer := lines[len(lines)-1] + " · " + part; utf8.RuneCountInString(longer) <= width {
			lines[len(lines)-1] = longer
		} else {
			lines = append(lines, part)
		}
	}
	fmt.Fprintln(a.stderr, newRenderer(a.stderr).Faint(text.Plain(strings.Join(lines, "\n"))))
}

// printMarkdown renders text on a terminal, and prints it as it is anywhere else.
func (a *app) printMarkdown(markdown string) error {
	if s := newScreen(a.stdout); s != nil {
		return s.Finish(newRenderer(a.stdout).Render(markdown).Lines)
	}
	return a.printText(markdown)
}
