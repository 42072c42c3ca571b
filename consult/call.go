package consult

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const demoNote = "Demo: this answer is scripted, not Gemini's, and nothing was stored."

// A call is one question on its way to Gemini, through retries and fallback.
type call struct {
	Answer
	service *Service

	model, effort   string
	texts           []string // redacted
	images          []gemini.Image
	visit           *window.Visit // nil if no file may be read
	explore, search bool
	followUp        func(first string) string
	progress        func(string)

	timeLeft time.Duration
	session  *gemini.Session
	asides   []string
	first    string // the answer to the first turn, if there was a second
}

// newCall refuses what the settings rule out, before any work is done.
func (s *Service) newCall(model, effort string, progress func(string), force bool) (*call, error) {
	c := &call{service: s, model: strings.TrimPrefix(cmp.Or(model, s.options.Model), "models/"), effort: cmp.Or(effort, "high"), progress: func(string) {}}
	c.Model, c.timeLeft = c.model, s.options.Timeout
	if progress != nil {
		c.progress = func(message string) { progress(text.Plain(message)) }
	}
	if s.options.Demo {
		c.note(demoNote)
	}
	switch {
	case s.options.Fault != nil:
		return nil, s.options.Fault
	case s.options.ProjectDisabled:
		return nil, &fault.Error{Kind: fault.Disabled, Message: "consultations are turned off by this project's gemini-config.json, which force does not override",
			Hint: `remove "enabled": false from that file`}
	case !s.options.Enabled && !force:
		return nil, &fault.Error{Kind: fault.Disabled, Message: "consultations are turned off", Hint: "set enabled (GEMINI_ENABLED) to true; ask and consult_gemini also take force"}
	case !slices.Contains(gemini.Efforts(), c.effort):
		return nil, fault.Invalid("use one of "+strings.Join(gemini.Efforts(), ", "), "thinking cannot be %q", effort)
	}
	return c, s.checkModel(c.model)
}

func (c *call) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

func (c *call) redact(text string) string {
	clean, found := c.service.options.Redactor.Redact(text)
	c.Redactions += len(found)
	return clean
}

func totalSize(texts []string) int {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	return size
}

func (c *call) checkSize() error {
	if size := totalSize(c.texts); size > MaxText {
		return tooLarge("the request, with its files and history,", size, MaxText)
	}
	return nil
}

// run asks the chosen model, or the fallback if its quota is spent.
func (c *call) run(ctx context.Context) error {
	defer c.collectVisit()
	s := c.service
	if err := c.checkSize(); err != nil {
		return err
	}
	queued := false
	return s.withFallback(ctx, c, func(model string) error {
		defer c.closeSession()
		open := func(ctx context.Context) error { return c.openSession(ctx, model) }
		if !queued {
			queued = true
			if err := s.pacer.wait(ctx, c.progress, func() error { return c.persist(ctx, open) }); err != nil {
				return err
			}
			// Someone ahead in the queue may have found the quota spent.
			if err := s.paused(ctx, model); err != nil {
				return err
			}
		}
		return c.persist(ctx, func(ctx context.Context) error {
			defer c.closeSession()
			if err := open(ctx); err != nil {
				return err
			}
			return c.converse(ctx, c.session, model)
		})
	})
}

// persist retries step within what is left of the timeout, which so covers all
// but the wait in the queue.
func (c *call) persist(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeLeft, timedOut(c.service.options.Timeout))
	defer cancel()
	defer func(started time.Time) { c.timeLeft -= time.Since(started) }(time.Now())
	return retry(ctx, c.progress, func() error { return step(ctx) })
}

// openSession keeps the session that was opened in the queue, if it is still unused.
func (c *call) openSession(ctx context.Context, model string) (err error) {
	if c.session == nil {
		c.session, err = c.service.cli.Open(ctx, c.service.room(model, c.effort, c.explore, c.search))
	}
	return err
}

func (c *call) closeSession() {
	if c.session != nil {
		c.session.Close()
		c.session = nil
	}
}

// converse holds the one or two turns of a call in session.
func (c *call) converse(ctx context.Context, session *gemini.Session, model string) error {
	if c.explore {
		c.service.windows.Bind(session.Token(), c.visit)
	}
	sent := 0
	c.asides = nil
	say := func(texts []string, images []gemini.Image) error {
		if sent += totalSize(texts); c.explore {
			c.visit.Allow(sent)
		}
		reply, err := session.Prompt(ctx, gemini.Prompt{Model: model, Texts: texts, Images: images, Progress: c.progress})
		if err != nil {
			return err
		}
		sent += len(reply.Text)
		c.asides = append(c.asides, reply.Asides...)
		c.Text, c.Model = text.Plain(reply.Text), reply.Model
		c.Usage.Add(usageOf(reply.Usage))
		return nil
	}
	c.progress("Asking Gemini (" + model + ")")
	if err := say(c.texts, c.images); err != nil {
		return err
	}
	if c.followUp != nil {
		if next := c.followUp(c.Text); next != "" {
			c.first, c.Text = c.Text, ""
			if err := say([]string{prompt("continuing") + "\n\n" + next}, nil); err != nil {
				return err
			}
		}
	}
	if session.Blind() {
		c.note("The Gemini CLI did not connect to the window, so Gemini could not explore the project.")
	}
	if c.Model != model && !gemini.IsAlias(model) {
		c.note("The Gemini CLI used %s in place of %s.", c.Model, model)
	}
	if c.search {
		c.collectSearches(session)
	}
	return nil
}

func (c *call) collectSearches(session *gemini.Session) {
	searches, err := session.Searches()
	c.Sources = searches.Sources
	switch {
	case err != nil:
		c.note("The sources are unknown: %v.", err)
	case searches.Count == 0:
		c.note("Gemini answered without searching the web.")
	case searches.Failed > 0:
		c.note("%d of %s failed.", searches.Failed, text.Plural(searches.Count, "web search request"))
	}
}

func (c *call) collectVisit() {
	if c.visit != nil {
		c.FilesRead = c.visit.FilesRead()
		c.Redactions += c.visit.Redactions()
		c.Notes = append(c.Notes, c.visit.Notes()...)
	}
}
