package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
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

// printLabelled prints a labelled line, which is wrapped if the stream is a terminal. The content may quote a pull
// request's files, so it is kept from issuing a command to GitHub Actions.
func printLabelled(stream *os.File, label, content string) {
	fmt.Fprint(stream, hanging(label, report.Inert(text.Plain(content)), terminalWidth(stream)))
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
	_, err := a.stdout.WriteString(text.Plain(content))
	return err
}

// printJSON prints a value for a program, escaped as [text.JSON] describes.
func (a *app) printJSON(value any) error {
	encoded, err := text.JSON(value)
	if err != nil {
		return err
	}
	return a.printText(encoded)
}

// withJSON gives cmd the --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print the whole result as JSON")
	return cmd
}

// printResult prints value with --json. Otherwise it prints the description for people, and then the notes.
func (a *app) printResult(value any, description string, notes ...string) error {
	if a.json {
		return a.printJSON(value)
	}
	defer a.notes(notes...)
	return a.printText(description)
}

// table aligns the tab-separated columns of rows. On a terminal it cuts each row to the width.
func (a *app) table(rows []string) string {
	var aligned, shown strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprint(columns, strings.Join(rows, "\n"))
	_ = columns.Flush() // Writing to memory cannot fail.
	for row := range strings.Lines(aligned.String()) {
		width := cmp.Or(terminalWidth(a.stdout), len(row))
		fmt.Fprintln(&shown, ansi.Truncate(strings.TrimSuffix(row, "\n"), width, "..."))
	}
	return shown.String()
}

// footer ends `ask` and `review` with what they cost. It goes to stderr, so a pipe gets only the answer. The ids say
// where the result is stored.
func (a *app) footer(model string, took time.Duration, usage llm.Usage, ids ...string) {
	if usage.APICalls == 0 {
		return
	}
	parts := []string{model, fmt.Sprintf("%.1f s", took.Seconds()), text.Plural(usage.APICalls, "API call")}
	if usage.InputTokens > 0 { // An answer that was stopped has no count.
		parts = append(parts, usage.Tokens())
	}
	parts = text.AppendNew(parts, ids...)
	a.printFaint(strings.Join(fill(parts, " · ", terminalWidth(a.stderr)), "\n"))
}

func (a *app) printFaint(content string) {
	fmt.Fprintln(a.stderr, newRenderer(a.stderr).Faint(text.Plain(content)))
}
