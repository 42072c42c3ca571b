package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/screen"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const chatHelp = `  /model NAME  ask another model, or a,b for a panel
  /mode NAME   change the kind of help
  /file PATH   attach a file, file:10-40, folder or glob
  /new         start a new conversation, without the files
  /help        show this list
  /exit        leave, as Ctrl-D does

Ctrl-J or Alt-Enter starts a new line, Up recalls an earlier question, and
Ctrl-C stops an answer. To start a question with a slash, type two.
`

// recalledEntries is how far back in the history a chat looks for earlier questions.
const recalledEntries = 200

func newChatCommand(a *app) *cobra.Command {
	var opts questionOptions
	cmd := &cobra.Command{
		Use:   "chat [-f PATH...]",
		Short: "Talk with Gemini, keeping the model and the files",
		Long: "Talk with Gemini, keeping the model and the files. Each line of piped input is a question.\n\n" +
			chatHelp,
		Example: `  gemini-consult chat -m pro -f cache.go
  gemini-consult chat -c`,
		RunE: func(cmd *cobra.Command, args []string) error {
			a.asking = !opts.keepsProvider()
			if len(args) > 0 && (opts.request.Files == nil || opts.leadingArgs > 0) {
				return usageError(cmd, "chat takes no question as an argument")
			}
			opts.request.Files = append(opts.request.Files, args...)
			return a.runChat(cmd.Context(), opts)
		},
	}
	opts.addFlags(cmd, "chat")
	return cmd
}

// A chat is a conversation in progress.
type chat struct {
	*app
	*backend
	request consult.Request // of the next question
	models  string          // the model or models that request goes to
	editor  *screen.Editor  // nil if the questions are piped
	// lastID is the id of this chat's last answer. It is "" before the first answer, and after /model or /new.
	lastID string
}

func (a *app) runChat(ctx context.Context, opts questionOptions) error {
	b := a.open(openOptions{})
	request, err := opts.resolve(ctx, b)
	if err != nil {
		return err
	}
	request.Mode, request.ComparisonMode = cmp.Or(request.Mode, "chat"), new(false)
	if request.Thread == "" {
		request.Thread, request.TemporaryThread = newChatThread(), true
	}
	c := &chat{app: a, backend: b}
	if err := c.setRequest(ctx, request); err != nil {
		return err
	}
	defer c.endThread()
	b.prewarm(ctx)

	if !isTerminal(os.Stdin) || !obeysEscapes(os.Stderr) {
		next := pipedLines(os.Stdin)
		return c.converse(ctx, func(ctx context.Context) (string, error) { return llm.Await(ctx, next) })
	}
	// From here on, Ctrl-C ends only the current answer.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	printFaint("/help lists the commands. Ctrl-C stops an answer, and Ctrl-D leaves.")
	// Both modes stay on between questions, so that what is typed or pasted during an answer arrives unchanged.
	restore := hideTyping(os.Stdin, false)
	defer restore()
	fmt.Fprint(os.Stderr, ansi.SetModeBracketedPaste)
	defer fmt.Fprint(os.Stderr, ansi.ResetModeBracketedPaste)
	c.editor = &screen.Editor{Keys: bufio.NewReader(os.Stdin), Screen: *newScreen(os.Stderr), Earlier: c.earlier(ctx)}
	return c.converse(ctx, c.readTyped)
}

func newChatThread() string { return "chat-" + strings.ToLower(rand.Text()[:6]) }

// earlier returns the questions of the project's earlier chats and other threads, oldest first. They come from the
// history, so they are redacted and `history clear` erases them.
func (c *chat) earlier(ctx context.Context) (questions []string) {
	if !c.settings.LogConsultations.Value {
		return nil
	}
	// An error in the store is reported with each answer.
	entries, _ := c.Store().List(ctx, history.Filter{Limit: recalledEntries})
	for _, entry := range slices.Backward(entries) {
		if entry.Kind == history.Named {
			questions = append(questions, entry.Query)
		}
	}
	return slices.Compact(questions)
}

func (c *chat) readTyped(ctx context.Context) (string, error) {
	keyboard := int(os.Stdin.Fd())
	state, err := term.MakeRaw(keyboard)
	if err != nil {
		return "", err
	}
	defer fmt.Fprintln(os.Stderr)
	defer func() { _ = term.Restore(keyboard, state) }()
	fmt.Fprintln(os.Stderr, "\r")
	return llm.Await(ctx, c.editor.ReadLine)
}

// pipedLines returns a function that reads the next line of stdin, and returns io.EOF after the last.
func pipedLines(stdin io.Reader) func() (string, error) {
	lines := bufio.NewScanner(text.NewReader(stdin))
	lines.Buffer(nil, consult.MaxText)
	return func() (string, error) {
		switch {
		case lines.Scan():
			return lines.Text(), nil
		case lines.Err() == nil:
			return "", io.EOF
		case errors.Is(lines.Err(), bufio.ErrTooLong):
			return "", inputTooLarge(consult.MaxText)
		}
		return "", lines.Err()
	}
}

// converse handles lines until read returns io.EOF. A person is told of a failure and goes on, but a script stops.
func (c *chat) converse(ctx context.Context, read func(context.Context) (string, error)) error {
	for {
		line, err := read(ctx)
		line = strings.TrimSpace(line)
		switch {
		case errors.Is(err, io.EOF), slices.Contains([]string{"/exit", "/quit", "exit", "quit"}, line):
			return nil
		case err != nil:
			return err
		case line == "":
		case slashCommand.MatchString(line):
			err = c.command(ctx, line)
		case strings.HasPrefix(line, "//") && slashCommand.MatchString(line[1:]):
			err = c.ask(ctx, line[1:])
		default:
			err = c.ask(ctx, line)
		}
		if err != nil && (c.editor == nil || closedPipe(err)) {
			return err
		}
		if err != nil && !fault.Is(err, fault.Cancelled) {
			printError(fault.From(err))
		}
	}
}

// slashCommand matches a line whose first word is /word. A path such as /etc/hosts or a comment starts a question.
var slashCommand = regexp.MustCompile(`^/[^\s/*]*(\s|$)`)

func (c *chat) command(ctx context.Context, line string) error {
	name := strings.Fields(line)[0]
	next, value := c.request, strings.TrimSpace(line[len(name):])
	switch {
	case name == "/help":
		fmt.Fprint(os.Stderr, chatHelp)
		return nil
	case name == "/new" && value == "":
		c.endThread()
		setModels(&next, c.models)
		next.Thread, next.TemporaryThread, next.BranchFrom, next.Files = newChatThread(), true, "", nil
	case name == "/model" && value != "":
		setModels(&next, value)
		c.asking = true
	case name == "/mode" && value != "":
		next.Mode = value
	case name == "/file" && value != "":
		// No shell has expanded this path.
		if home := paths.Home(); home != "" && strings.HasPrefix(value, "~/") {
			value = home + value[1:]
		}
		next.Files = append(slices.Clip(next.Files), value)
	default:
		return fault.Invalid("/help lists the commands; to send this as a question, start it with two slashes",
			"%.60q is not a command, so nothing was sent", line)
	}
	if err := c.setRequest(ctx, next); err != nil {
		return err
	}
	if name == "/model" || name == "/new" {
		c.lastID = ""
	}
	printFaint("This applies from the next question on.")
	return nil
}

// setRequest makes next the request, unless it would be refused. So a wrong model, mode or file is reported before the
// user has typed a question, and changes nothing.
func (c *chat) setRequest(ctx context.Context, next consult.Request) error {
	next.Query = "?"
	preview, err := c.Preview(ctx, next)
	if err == nil {
		c.request, c.models = next, preview.Model
	}
	return err
}

func (c *chat) ask(ctx context.Context, question string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	c.request.Query, c.asking = question, false
	result, err := c.consultAndPrint(ctx, c.backend, c.request)
	if err != nil {
		// Another terminal may have had an answer meanwhile, so point -c at this chat again. If the chat has no
		// answer to point at, that fails, and -c must not continue an older conversation instead.
		if c.Store().MarkTerminal(ctx, c.lastID) != nil {
			c.forgetLastAnswer(ctx, c.request.Model)
		}
		return err
	}
	c.lastID = result.ConsultationID
	// The thread now records where it branched. If earlier exchanges are sent, it also brings their files along.
	c.request.BranchFrom = ""
	if s := c.settings; result.Stored && s.IncludeHistory.Value && s.MaxHistoryEntries.Value > 0 {
		c.request.Files = nil
	}
	return nil
}

// endThread deletes the API's caches of a thread that cannot be continued.
func (c *chat) endThread() {
	if !c.request.TemporaryThread || c.settings.LogConsultations.Value {
		return
	}
	if err := c.DeleteCaches(context.Background(), c.request.Thread); err != nil {
		note(err.Error())
	}
}
