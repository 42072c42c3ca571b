package consult

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// MaxUncutContext is the largest context that max_context_length will cut down.
const MaxUncutContext = 8 << 20

const maxFileEntries = 10_000

// A Request is what a caller asks. Its JSON form is the arguments of consult_gemini.
type Request struct {
	Query          string   `json:"query"`
	Context        string   `json:"context"`
	Position       string   `json:"position"`        // the caller's own answer
	ComparisonMode *bool    `json:"comparison_mode"` // true if nil
	Blind          bool     `json:"blind"`
	Force          bool     `json:"force"`
	Files          []string `json:"files"`
	Model          string   `json:"model"`
	Mode           string   `json:"mode"`
	Thinking       string   `json:"thinking"`
	WebSearch      bool     `json:"web_search"`
	Thread         string   `json:"thread"`
	BranchFrom     string   `json:"branch_from"`

	// Instructions add to the mode's, and are not stored.
	Instructions string `json:"-"`
	// Auto is the Claude session whose automatic conversation this continues.
	Auto string `json:"-"`
	// FilesFrom is the folder that Files are relative to. Setting it allows
	// files outside the project, which only the user's command line may ask for.
	FilesFrom string       `json:"-"`
	Progress  func(string) `json:"-"`
}

func (r Request) compares() bool { return r.ComparisonMode == nil || *r.ComparisonMode }

// A Result is how a consultation ended, for every front end alike.
type Result struct {
	Status         string       `json:"status"` // "success", "disabled" or "error"
	ConsultationID string       `json:"consultation_id"`
	Response       string       `json:"response"`
	Model          string       `json:"model"`
	ExecutionTime  float64      `json:"execution_time"` // seconds
	Timestamp      time.Time    `json:"timestamp"`
	Thread         string       `json:"thread"`
	Synthesis      *Synthesis   `json:"synthesis,omitempty"`
	FilesRead      []string     `json:"files_read"`
	Sources        []Source     `json:"sources"`
	Redactions     int          `json:"redactions"`
	Notes          []string     `json:"notes"`
	Usage          Usage        `json:"usage"`
	Error          *fault.Error `json:"error,omitempty"`

	// Stored says that the history holds the whole response.
	Stored bool `json:"-"`
}

// newResult has an error's status until it is known to have an answer.
func newResult() Result {
	return Result{
		Status: "error", ConsultationID: "c_" + strings.ToLower(rand.Text()[:12]), Timestamp: time.Now().UTC().Truncate(time.Millisecond),
		FilesRead: []string{}, Sources: []Source{}, Notes: []string{},
	}
}

// Failed is the result of a consultation that ended in fault before it began.
func Failed(failure *fault.Error) Result {
	result := newResult()
	if result.Error = failure; failure.Kind == fault.Disabled {
		result.Status = "disabled"
	}
	return result
}

// A consultation is a Request made ready to send.
type consultation struct {
	*call
	request Request // redacted
	mode    mode
	entry   history.Entry
}

// Consult asks Gemini within the caller's conversation, and compares the answer
// with their position. It reports a failure in the result.
func (s *Service) Consult(ctx context.Context, request Request) Result {
	started := time.Now()
	result := newResult()
	c, err := s.prepare(ctx, request, result.ConsultationID, s.wake)
	if err != nil {
		return Failed(s.Fault(err))
	}
	err = c.run(ctx)
	if err != nil && c.first != "" && ctx.Err() == nil && fault.From(err).Kind != fault.UnsafeCLI {
		c.note("Gemini answered, but its comparison with the position failed: %s", s.Fault(err).Message)
		c.Text, c.first, err = c.first, "", nil
	}
	if err == nil {
		result.Response, result.Synthesis, err = c.conclude(ctx)
	}
	if result.Error = s.Fault(err); err == nil {
		result.Status = "success"
	}
	if c.entry.Kind == history.Named {
		result.Thread = c.entry.Name
	}
	result.Model, result.Redactions, result.Usage = c.Model, c.Redactions, c.Usage
	result.FilesRead = append(result.FilesRead, c.FilesRead...)
	result.Sources = append(result.Sources, c.Sources...)
	result.Notes = append(result.Notes, c.Notes...)
	result.ExecutionTime = time.Since(started).Round(time.Microsecond).Seconds()
	s.remember(ctx, c, &result, started)
	return result
}

// prepare checks and redacts a request, and builds its prompt. It calls checked
// once only the files and the history can still refuse it.
func (s *Service) prepare(ctx context.Context, request Request, id string, checked func()) (*consultation, error) {
	m, err := s.mode(cmp.Or(request.Mode, defaultMode))
	if err != nil {
		return nil, err
	}
	call, err := s.newCall(request.Model, cmp.Or(request.Thinking, m.thinking), request.Progress, request.Force)
	if err != nil {
		return nil, err
	}
	if err := s.checkSize(request); err != nil {
		return nil, err
	}
	c := &consultation{call: call, request: request, mode: m}
	if c.entry.Conversation, err = s.conversation(ctx, request, id); err != nil {
		return nil, err
	}
	checked()
	c.redactRequest()
	if _, known := gemini.ThinkingFor(c.model, c.effort); !known && request.Thinking != "" {
		c.note("thinking was not set: it is not known what %s takes.", c.model)
	}
	earlier, err := c.recall(ctx)
	if err != nil {
		return nil, err
	}
	files, err := c.attach(ctx)
	if err != nil {
		return nil, err
	}
	c.compose(files, earlier)
	return c, nil
}

func (s *Service) checkSize(request Request) error {
	size := len(request.Query) + len(request.Position)
	switch {
	case strings.TrimSpace(request.Query) == "":
		return fault.Invalid("put the question in query", "query is required, and cannot be blank")
	case len(request.Files) > maxFileEntries:
		return &fault.Error{Kind: fault.TooLarge, Message: fmt.Sprintf("files has %d entries, and the limit is %d", len(request.Files), maxFileEntries),
			Hint: "name folders or globs instead"}
	case s.options.MaxContext == 0:
		size += len(request.Context)
	case len(request.Context) > MaxUncutContext:
		return tooLarge("the context", len(request.Context), MaxUncutContext)
	}
	if size > MaxText {
		return tooLarge("the request", size, MaxText)
	}
	return nil
}

func (c *consultation) redactRequest() {
	r := &c.request
	r.Query, r.Context, r.Position = c.redact(r.Query), c.redact(r.Context), c.redact(r.Position)
	if strings.TrimSpace(r.Position) == "" {
		r.Position = ""
	}
	// Cut only now: half a secret would no longer be recognised.
	if limit := c.service.options.MaxContext; limit > 0 {
		var cut bool
		if r.Context, cut = text.Shorten(r.Context, limit); cut {
			c.note("The middle of the context was cut to keep it to max_context_length, %d characters.", limit)
		}
	}
}

// attach opens the window, if it may be opened, and reads the files that the caller named.
func (c *consultation) attach(ctx context.Context) (string, error) {
	project := c.service.project
	c.search = c.request.WebSearch
	// A search query could carry the project's text to a search engine.
	c.explore = c.service.explorable(project) && !c.search
	if project == nil {
		if len(c.request.Files) > 0 {
			return "", &fault.Error{Kind: fault.FileRefused, Message: "this server reads no files, so it cannot attach " + c.request.Files[0],
				Hint: "start it with --project-root, or put the text in context"}
		}
		return "", nil
	}
	c.visit = project.Visit(c.progress)
	if len(c.request.Files) == 0 {
		return "", nil
	}
	if err := project.Explorable(); err != nil && c.service.options.Explore {
		c.note("Gemini saw only the attached files: %v", err)
	}
	attached, err := c.visit.Attach(ctx, c.request.Files, c.request.FilesFrom)
	for _, image := range attached.Images {
		c.images = append(c.images, gemini.Image{MIME: image.MIME, Data: image.Data})
	}
	return attached.Text, err
}

// compose puts the stable parts first, so that Gemini's cache can serve them.
func (c *consultation) compose(files, earlier string) {
	r := c.request
	ending, position := prompt("ending-plain"), tagged("position", r.Position)
	if r.compares() {
		ending = prompt("ending-comparison")
	}
	if r.Blind {
		if position == "" {
			c.note("blind: Gemini did not see the history, and there was no position to compare.")
		} else {
			second := prompt("blind") + "\n\n" + ending + "\n\n" + earlier + position
			c.followUp = func(string) string { return second }
			ending = prompt("ending-plain")
		}
		earlier, position = "", ""
	}
	instructions := []string{prompt("opening"), c.redact(strings.TrimSpace(c.mode.instructions + "\n\n" + r.Instructions)), ending}
	if c.search {
		instructions = append(instructions, prompt("search"))
	}
	c.texts = slices.DeleteFunc([]string{
		strings.Join(instructions, "\n\n") + "\n\n",
		tagged("files", files), earlier, tagged("context", r.Context), tagged("question", r.Query), position,
	}, func(text string) bool { return text == "" })
}
