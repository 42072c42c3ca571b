package consult

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/configfile"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// MaxUncutContext is the largest context that max_context_length will cut down.
const MaxUncutContext = 8 << 20

const maxFileEntries = 10_000

// A consultation is a Request made ready to send.
type consultation struct {
	id           string
	started      time.Time
	request      Request // redacted
	mode         mode
	conversation history.Conversation
	place        Place
	reader       *window.Reader // nil if no file may be read
	question     question
	redactions   int
	notes        []string
}

func (c *consultation) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// prepare checks and redacts a request, and builds its prompt. onValid is called
// once the arguments are valid, so that the engine can start early.
func (s *Service) prepare(ctx context.Context, request Request, onValid func(llm.Spec)) (consultation, error) {
	c := consultation{id: newID(), started: time.Now()}
	var err error
	if c.mode, err = s.mode(cmp.Or(request.Mode, defaultMode)); err != nil {
		return c, err
	}
	spec, err := s.specFor(ctx, request, c.mode.thinking)
	if err != nil {
		return c, err
	}
	c.question.spec = spec // so that notes can name the model
	if err := s.checkSize(request); err != nil {
		return c, err
	}
	if c.place, err = s.Place(ctx, Where{Dir: request.Dir, Root: request.Root}); err != nil {
		return c, err
	}
	if c.conversation, err = s.conversation(ctx, request, c.id); err != nil {
		return c, err
	}
	progress := plainProgress(request.Progress)
	use := configfile.Explored
	if request.Auto != "" {
		use = configfile.Automatic
	}
	if w := s.openPlace(c.place, request.FilesFrom); w != nil {
		c.reader = w.NewReaderFor(use, progress)
	}
	why := fault.From(c.place.unexplorable())
	if why != nil && c.place.Explore && s.options.Project != "" {
		c.note("%s could not look at any files by itself: %s; %s.", llm.Name(spec.Model), why.Message, why.Hint)
	}
	request.WebSearch = spec.Search // dates imply a search
	// A search query could carry the project's text to a search engine.
	if c.place.Explore && why == nil && !spec.Search {
		spec.Tools = c.reader
	}
	onValid(spec)

	s.redactRequest(&c, request)
	if request.Thinking != "" && !takesThinking(spec) {
		c.note("thinking was not set: it is not known what %s takes.", spec.Model)
	}
	earlier, err := s.recall(ctx, &c)
	if err != nil {
		return c, err
	}
	files, err := s.attach(ctx, &c)
	if err != nil {
		return c, err
	}
	files.Text += c.changes(ctx, spec.Tools != nil)
	c.question = s.compose(&c, files, earlier)
	c.question.message.Files = tagged("files", files.Text)
	c.question.spec, c.question.progress, c.question.onEvent = spec, progress, request.OnEvent
	return c, checkTotal("the request, with its files and history,", c.question.message.Texts...)
}

func (s *Service) checkSize(request Request) error {
	switch {
	case strings.TrimSpace(request.Query) == "":
		return fault.Invalid("put the question in query", "query is required, and cannot be blank")
	case len(request.Files) > maxFileEntries:
		return fault.New(fault.TooLarge, fmt.Sprintf("files has %d entries, and the limit is %d", len(request.Files), maxFileEntries),
			"name folders or globs instead")
	case s.options.MaxContext == 0:
		return checkTotal("the request", request.Query, request.Position, request.Context)
	case len(request.Context) > MaxUncutContext:
		return tooLarge("the context", len(request.Context), MaxUncutContext)
	}
	return checkTotal("the request", request.Query, request.Position)
}

func checkTotal(what string, texts ...string) error {
	size := 0
	for _, part := range texts {
		size += len(part)
	}
	if size > MaxText {
		return tooLarge(what, size, MaxText)
	}
	return nil
}

func tooLarge(what string, size, limit int) error {
	return fault.New(fault.TooLarge, fmt.Sprintf("%s is %d bytes, and the limit is %d MB", what, size, limit>>20),
		"send less, or set max_context_length to have the context cut")
}

func (s *Service) redactRequest(c *consultation, r Request) {
	c.redactions = s.redactAll(&r.Query, &r.Context, &r.Position, &r.Instructions, &c.mode.instructions)
	if strings.TrimSpace(r.Position) == "" {
		r.Position = ""
	}
	// Cut only now: half a secret would no longer be recognised.
	if limit := s.options.MaxContext; limit > 0 {
		var cut bool
		if r.Context, cut = text.Shorten(r.Context, limit); cut {
			c.note("The middle of the context was cut to keep it to max_context_length, %d characters.", limit)
		}
	}
	c.request = r
}

// attach reads the files that the caller named.
func (s *Service) attach(ctx context.Context, c *consultation) (window.Attached, error) {
	files := c.request.Files
	switch {
	case len(files) == 0:
		return window.Attached{}, nil
	case c.reader == nil:
		why := fault.From(c.place.NoFiles)
		return window.Attached{}, fault.New(why.Kind, why.Message+", so it cannot attach "+files[0], why.Hint)
	}
	return c.reader.Attach(ctx, files, c.request.FilesFrom)
}

// compose puts the stable parts first, so that the API's cache can serve them.
func (s *Service) compose(c *consultation, files window.Attached, earlier string) question {
	r := c.request
	var q question
	ending, position := "", tagged("position", r.Position)
	if r.compares() {
		ending = prompt("ending-comparison")
	}
	if r.Blind {
		if position == "" {
			c.note("blind: %s did not see the history, and there was no position to compare.", llm.Name(c.question.spec.Model))
		} else {
			second := llm.Message{Texts: []string{paragraphs(prompt("continuing"), prompt("blind"), ending) + earlier + position}, EndsInBlock: ending != ""}
			q.followUp = func(string) (llm.Message, bool) { return second, true }
			q.message.More, ending = true, ""
		}
		earlier, position = "", ""
	}
	search := ""
	if r.WebSearch {
		search = prompt("search")
	}
	q.message.Texts = slices.DeleteFunc([]string{
		paragraphs(prompt("opening"), c.mode.instructions, r.Instructions, ending, search),
		tagged("files", files.Text), earlier, tagged("context", r.Context), tagged("question", r.Query), position,
	}, func(part string) bool { return part == "" })
	q.message.EndsInBlock = ending != ""
	for _, image := range files.Images {
		q.message.Images = append(q.message.Images, llm.Image{MIME: image.MIME, Data: image.Data})
	}
	return q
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
