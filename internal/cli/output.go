package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/screen"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// hanging wraps content to a width, with label before its first line and the others indented to match.
func hanging(label, content string, width int) string {
	if width > 0 {
		width = max(width-len(label), 10)
	}
	indent := strings.Repeat(" ", len(label))
	return label + strings.ReplaceAll(screen.Fill(content, " ", width), "\n", "\n"+indent) + "\n"
}

// printLabelled prints a labelled line, which is wrapped if the stream is a terminal. The content may quote a pull
// request's files, so it is kept from issuing a command to GitHub Actions.
func printLabelled(stream *os.File, label, content string) {
	fmt.Fprint(stream, hanging(label, report.Inert(text.Plain(content)), terminalWidth(stream)))
}

func printError(failure *fault.Error) {
	printLabelled(os.Stderr, "error: ", failure.Message)
	printLabelled(os.Stderr, "hint: ", failure.Hint)
}

// note prints what the user should know beside a result.
func note(notes ...string) {
	for _, note := range notes {
		printLabelled(os.Stderr, "note: ", note)
	}
}

func noteRedactions(count int) {
	if count > 0 {
		note(fmt.Sprintf("secrets redacted: %d", count))
	}
}

// printText prints text from anywhere, with nothing in it that a terminal would obey.
func printText(content string) error {
	_, err := os.Stdout.WriteString(text.Plain(content))
	return err
}

// printJSON prints a value for a program, escaped as [text.JSON] describes.
func printJSON(value any) error {
	encoded, err := text.JSON(value)
	if err != nil {
		return err
	}
	return printText(encoded)
}

// withJSON gives cmd the --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print the whole result as JSON")
	return cmd
}

// printResult prints value with --json. Otherwise it prints the description for people, and then the notes.
func (a *app) printResult(value any, description string, notes ...string) error {
	if a.json {
		return printJSON(value)
	}
	defer note(notes...)
	return printText(description)
}

// table aligns the tab-separated columns of rows. On a terminal it cuts each row to the width. text/tabwriter is not
// used, because it counts a wide character as one column.
func table(rows []string) string {
	widths := map[int]int{}
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		for i, cell := range cells[:len(cells)-1] {
			widths[i] = max(widths[i], ansi.StringWidth(cell)+2)
		}
	}
	var shown strings.Builder
	for _, row := range rows {
		var line string
		for i, cell := range strings.Split(row, "\t") {
			line += cell + strings.Repeat(" ", max(widths[i]-ansi.StringWidth(cell), 0))
		}
		fmt.Fprintln(&shown, ansi.Truncate(line, cmp.Or(terminalWidth(os.Stdout), len(line)), "..."))
	}
	return shown.String()
}

// footer ends `ask` and `review` with what they cost. It goes to stderr, so a pipe gets only the answer. The ids say
// where the result is stored.
func footer(model string, took time.Duration, usage llm.Usage, ids ...string) {
	if usage.APICalls == 0 {
		return
	}
	line := strings.Join(text.AppendNew([]string{usage.Cost(model, took)}, ids...), " · ")
	printFaint(screen.Fill(line, " · ", terminalWidth(os.Stderr)))
}

func printFaint(content string) {
	fmt.Fprintln(os.Stderr, newRenderer(os.Stderr).Faint(text.Plain(content)))
}
