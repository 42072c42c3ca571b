package consult

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// MaxUncutContext is the largest context that max_context_length will cut down.
const MaxUncutContext = 8 << 20

const maxFileEntries = 10_000

// A consultation is a Request made ready to send.
type consultation struct {
	checkedQuestion
	id           string
	started      time.Time
	request      Request // redacted
	mode         mode
	conversation history.Conversation
	panel        []string        // its models, or nil
	exchanges    []history.Entry // the earlier ones of the conversation, oldest first
	inherited    inheritance     // from the last of exchanges
	reader       *window.Reader  // nil if no file may be read
	redactions   int
	notes        text.Notes
	// comparesAnswers says that the block's agreement is among a panel's answers, not with a position.
	comparesAnswers bool
}

// prepare checks and redacts a request, and builds its prompt. With willSend, the engine is started as soon as the
// arguments prove valid.
func (s *Service) prepare(ctx context.Context, r Request, willSend bool) (consultation, error) {
	c := consultation{id: NewID(), started: time.Now(), request: r}
	if err := s.check(ctx, &c); err != nil {
		return c, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.Policy.Timeout.Value, fault.New(fault.Timeout,
		fmt.Sprintf("reading the files took longer than %v", c.Policy.Timeout.Value), "attach fewer or smaller files"))
	defer cancel()
	c.Source, c.Progress, c.OnEvent = r.Source, r.Progress, r.OnEvent
	s.offerTools(&c)
	if willSend {
		s.startEngine(c)
	}

	s.redactRequest(&c)
	// A provider's engine says for itself whether its model takes a level of thinking.
	_, takesThinking := gemini.ThinkingFor(c.spec.Model, c.spec.Effort)
	if r.Thinking != "" && !takesThinking && llm.Provider(c.spec.Model) == "" {
		c.notes.Add("thinking was not set: it is not known what %s takes.", c.spec.Model)
	}
	exchanges := c.historyText()
	files, err := s.attach(ctx, &c, len(exchanges))
	if err != nil {
		return c, err
	}
	files.Text += c.changes(ctx)
	c.compose(files, exchanges)
	return c, checkTotal("the request, with its files and history,", c.message.Texts...)
}

// check loads the policy, and refuses what it or the arguments rule out.
func (s *Service) check(ctx context.Context, c *consultation) (err error) {
	if r := c.request; r.Policy != nil {
		c.Policy = *r.Policy
	} else if c.Policy, err = s.options.Workspace.Policy(ctx, workspace.Where{Dir: r.Dir, Root: r.Root}); err != nil {
		return err
	}
	if c.mode, err = loadMode(c.Policy.Settings, cmp.Or(c.request.Mode, defaultMode)); err != nil {
		return err
	}
	if c.conversation, err = s.conversation(ctx, c.request, c.id); err != nil {
		return err
	}
	if err := s.recall(ctx, c); err != nil {
		return err
	}
	if err := s.continueThread(c); err != nil {
		return err
	}
	if err := s.setSpec(ctx, c); err != nil {
		return err
	}
	return checkSize(c.request, c.Policy.MaxContextLength.Value)
}

// offerTools opens the project for the consultation, and lets the model explore it if that is allowed.
func (s *Service) offerTools(c *consultation) {
	// The user's own command line may name files even where there is no project.
	if root := cmp.Or(c.Policy.Root, c.request.FilesFrom); root != "" {
		w := window.Folder(root, s.options.Redactor)
		w.Folders = window.Folders{Dir: c.Policy.Dir, Added: c.Policy.Added, Origins: c.Policy.Origins}
		if dir := access.ClaudeDir(); dir != "" && !s.options.Workspace.Remote {
			w.Folders.Plans = filepath.Join(dir, "plans")
		}
		if c.request.Auto != "" {
			w.Use = access.Automatic
		}
		c.reader = w.NewReader(c.report)
	}
	switch why := fault.From(c.Policy.Unexplorable()); {
	case !c.Policy.Explore.Value:
	case why != nil && s.options.Workspace.Project != "":
		c.notes.Add("%s could not look at any files by itself: %s; %s.", c.modelName(), why.Message, why.Hint)
	case why == nil && !c.spec.Search:
		// A model that searches gets no tools, since a query could carry the project's text to a search engine.
		c.spec.Tools = c.reader
	}
}

func checkSize(request Request, maxContext int) error {
	switch {
	case strings.TrimSpace(request.Query) == "":
		return fault.Invalid("put the question in query", "query is required, and cannot be blank")
	case len(request.Files) > maxFileEntries:
		return fault.New(fault.TooLarge,
			fmt.Sprintf("files has %d entries, and the limit is %d", len(request.Files), maxFileEntries),
			"name folders or globs instead")
	case maxContext == 0:
		return checkTotal("the request", request.Query, request.Position, request.Context)
	case len(request.Context) > MaxUncutContext:
		return tooLarge("the context", len(request.Context), MaxUncutContext)
	}
	return checkTotal("the request", request.Query, request.Position)
}

func checkTotal(what string, texts ...string) error {
	if size := len(strings.Join(texts, "")); size > MaxText {
		return tooLarge(what, size, MaxText)
	}
	return nil
}

func tooLarge(what string, size, limit int) error {
	return fault.New(fault.TooLarge, fmt.Sprintf("%s is %d bytes, and the limit is %d MB", what, size, limit>>20),
		"send less, or set max_context_length to have the context cut")
}

func (s *Service) redactRequest(c *consultation) {
	r := &c.request
	c.redactions = s.redactAll(&r.Query, &r.Context, &r.Position, &r.Instructions, &c.mode.instructions)
	if strings.TrimSpace(r.Position) == "" {
		r.Position = ""
	}
	// Cut after redacting, because half of a secret would not be recognised.
	if limit := c.Policy.MaxContextLength.Value; limit > 0 && utf8.RuneCountInString(r.Context) > limit {
		r.Context = text.Shorten(r.Context, limit)
		c.notes.Add("The middle of the context was cut to keep it to max_context_length, %d characters.", limit)
	}
}

// attach reads the files that the caller named, and as many of the thread's earlier files as may still be sent.
// historyBytes is the size of the earlier exchanges.
func (s *Service) attach(ctx context.Context, c *consultation, historyBytes int) (window.Attached, error) {
	const instructionBytes = 16 << 10
	r := &c.request
	files := window.Files{
		Required: r.Files, Optional: s.earlierFiles(ctx, c), From: r.FilesFrom,
		OptionalSpace: MaxText - instructionBytes - historyBytes - len(r.Query) - len(r.Context) - len(r.Position),
	}
	if c.reader == nil && len(r.Files) > 0 {
		why := fault.From(c.Policy.NoFiles)
		return window.Attached{}, fault.New(why.Kind, why.Message+", so it cannot attach "+r.Files[0], why.Hint)
	}
	if c.reader == nil {
		return window.Attached{}, nil
	}
	attached, err := c.reader.Attach(ctx, files)
	r.Files = slices.Concat(attached.Kept, attached.Resolved)
	return attached, err
}

// compose builds the messages. The stable parts come first, so that the API's cache can serve them.
func (c *consultation) compose(files window.Attached, earlier string) {
	r := c.request
	ending, position := "", tagged("position", r.Position)
	if r.compares() {
		ending = prompt("ending-comparison")
	}
	c.message.EndsInBlock = r.compares()
	if r.Blind {
		if position == "" {
			c.notes.Add("blind: %s did not see the history, and there was no position to compare.", c.modelName())
		} else {
			comparison := paragraphs(prompt("blind"), ending) + earlier + position
			c.FollowUp = func(string) string { return comparison }
			c.message.More, ending = true, ""
		}
		earlier, position = "", ""
	}
	search := ""
	if c.spec.Search {
		search = prompt("search")
	}
	c.message.Files = tagged("files", files.Text)
	c.message.Texts = slices.DeleteFunc([]string{
		paragraphs(prompt("opening"), c.mode.instructions, r.Instructions, ending, search),
		c.message.Files, earlier, tagged("context", r.Context), tagged("question", r.Query), position,
	}, func(part string) bool { return part == "" })
	c.message.Images = files.Images
}

// paragraphs ends each text that is not blank with an empty line.
func paragraphs(texts ...string) string {
	var joined strings.Builder
	for _, part := range texts {
		if part = strings.TrimSpace(part); part != "" {
			joined.WriteString(part + "\n\n")
		}
	}
	return joined.String()
}

// tagged marks text off from what surrounds it; it is empty for empty text.
func tagged(tag, text string) string {
	if text == "" {
		return ""
	}
	return "<" + tag + ">\n" + text + "\n</" + tag + ">\n"
}

// These bound, in bytes, what is sent for [Request.Work].
const (
	diffBudget     = 48 << 10
	guidanceBudget = 16 << 10
)

// changes returns the diff and the guidance for the request's work, and notes what evidence is sent.
func (c *consultation) changes(ctx context.Context) (content string) {
	sent, work := slices.Clone(c.request.Evidence), c.request.Work
	if c.spec.Tools != nil && len(work.Edits)+len(work.Files) > 0 {
		diff, guidance := c.reader.Changes(ctx, work, diffBudget, guidanceBudget)
		c.redactions += diff.Redactions + guidance.Redactions
		if len(diff.Files) > 0 {
			sent = append(sent, "the diff of "+strings.Join(text.Each(diff.Files, text.Printable), ", "))
		}
		sent = append(sent, text.Each(guidance.Files, text.Printable)...)
		if len(work.Edits) == 0 {
			diff.Text = "This is only what is uncommitted. Edits that were committed are not shown.\n" + diff.Text
		}
		content = tagged("guidance", guidance.Text) + tagged("diff", diff.Text)
	}
	if len(sent) > 0 {
		c.notes.Add("Also sent: %s.", strings.Join(sent, "; "))
	}
	return content
}
