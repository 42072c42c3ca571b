package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/geminiconsult/gemini-consult/consult/fault"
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

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printMarkdown renders text on a terminal, and prints it as it is anywhere else.
func (a *app) printMarkdown(markdown string) error {
	if s := newScreen(a.stdout); s != nil {
		return s.Finish(newRenderer(a.stdout).Render(markdown).Lines)
	}
	return a.printText(markdown)
}
