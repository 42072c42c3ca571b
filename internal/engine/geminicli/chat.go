package geminicli

import (
	"context"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// ACP does not say when an answer was cut. Where the API's finish reason cannot be
// seen, a missing mark at the end is the only sign.
const (
	endMark    = "[END]"
	askForMark = "\nEnd with a line that holds only " + endMark + ", which shows that your answer arrived whole.\n"
)

// A chat is an [llm.Chat] in one session of the CLI.
type chat struct {
	engine     *Engine
	connection *gemini.Connection
	spec       llm.Spec
	api        *gemini.Session // paces the API calls and collects the reply; session is the CLI's

	session  *session
	tools    *toolBudget
	answered bool // the session holds an answer, so it cannot be replaced
}

// open replaces the session with an empty one.
func (c *chat) open(ctx context.Context) (err error) {
	c.Close()
	c.tools = &toolBudget{Toolbox: c.spec.Tools, note: c.api.Note, maxCalls: transport.MaxToolCalls}
	if !c.connection.Direct() {
		// Each round of tools is an API call, and there is no relay to count them.
		c.tools.maxCalls = min(transport.MaxToolCalls, c.spec.Budget.CallsLeft()-3)
		c.tools.shortOfTime = c.api.ShortOfTime
	}
	c.session, err = c.engine.open(ctx, launchFor(c.connection, c.spec), profileFor(c.connection, c.spec))
	return err
}

func (c *chat) Close() {
	if c.session != nil {
		c.session.close()
		c.session = nil
	}
}

func (c *chat) Send(ctx context.Context, message llm.Message, on func(llm.Event)) (llm.Reply, error) {
	c.api.Begin(message, on)
	var err error
	if c.connection.Direct() {
		err = c.sendRelayed(ctx, message)
	} else {
		c.sendSignedIn(ctx, message)
	}
	if c.spec.Tools != nil && c.session != nil && !c.session.listedTools.Load() {
		c.api.Note("The Gemini CLI did not load the tools for reading files, so Gemini could not explore the project.")
	}
	reply, apiErr := c.api.End()
	reply.Engine = engineName
	switch {
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case apiErr != nil && !fault.Is(err, fault.UnsafeCLI):
		// The CLI knows only that the relay refused its request.
		return reply, apiErr
	case err != nil:
		return reply, explain(err, c.connection.Route).Err
	}
	c.answered = true
	c.tools.addMessage(llm.Message{Texts: []string{reply.Text}})
	return checkEnding(reply, message), nil
}

// checkEnding removes endMark from a reply. If the API's finish reason is unknown, the mark decides whether it was cut.
func checkEnding(reply llm.Reply, message llm.Message) llm.Reply {
	var marked bool
	reply.Text, marked = strings.CutSuffix(strings.TrimSpace(reply.Text), endMark)
	switch {
	case reply.Finish != "" || message.EndsInBlock:
	case marked:
		reply.Finish = llm.Complete
	default:
		reply.Finish = llm.Cut
		reply.Notes = append(reply.Notes,
			"The answer lacks the closing mark that Gemini was asked for, so it may be cut short.")
	}
	return reply
}

// sendRelayed leaves the text, the counting and the retries to the transport. The CLI only runs the tools.
func (c *chat) sendRelayed(ctx context.Context, message llm.Message) error {
	try := func() error {
		marked := message
		marked.Texts = slices.Clone(message.Texts)
		marked.Texts[0] = sessionMark(c.session.key) + marked.Texts[0]
		_, err := c.prompt(ctx, marked, func(event llm.Event) {
			if event.Kind == llm.StatusEvent {
				c.api.Emit(event)
			}
		})
		return err
	}
	err := try()
	if !isCrash(err) || c.answered {
		return err
	}
	c.api.Emit(llm.Event{Kind: llm.ResetEvent})
	if err := c.open(ctx); err != nil {
		return err
	}
	return try()
}

// sendSignedIn is for a CLI that calls the API itself. We learn only what ACP and the CLI's transcript report, and
// a retry repeats the whole message in a new session.
func (c *chat) sendSignedIn(ctx context.Context, message llm.Message) {
	if !message.EndsInBlock {
		message.Texts = append(slices.Clip(message.Texts), askForMark)
	}
	used := false
	c.api.Run(ctx, transport.Purpose{Model: c.spec.Model}, func(bool) transport.Turn {
		if used {
			if err := c.open(ctx); err != nil {
				return transport.Turn{Failure: explain(err, c.connection.Route)}
			}
		}
		used = true
		turn, err := c.prompt(ctx, message, c.api.Emit)
		c.countTranscript(&turn)
		turn.Failure = explain(err, c.connection.Route)
		switch {
		case turn.Err != nil && fault.Is(turn.Err, fault.BadCredential, fault.UnsupportedAccount):
			// The next process will read the sign-in again.
			c.engine.retire(c.session.process)
		case c.answered:
			turn.Tries = 0
		default:
			if safer := c.api.StepDown(c.spec.Model, c.session.profile.Thinking.Level, turn.Err); safer != "" {
				c.spec.Effort, turn.Continues = llm.Effort(safer), true
			}
		}
		return turn
	})
}

// countTranscript adds the calls and searches that the CLI's transcript has gained since the last prompt.
func (c *chat) countTranscript(turn *transport.Turn) {
	added, err := c.session.transcript()
	if err != nil && c.spec.Search {
		c.api.Note("The sources are unknown: %v.", err)
	}
	for _, search := range added.searches {
		c.api.CountSearch(search.sources, search.failure)
	}
	// The transport has counted the first call.
	turn.Usage.APICalls = max(added.turns+len(added.searches)-1, 0)
}

func (c *chat) prompt(ctx context.Context, message llm.Message, on func(llm.Event)) (transport.Turn, error) {
	c.tools.addMessage(message)
	return c.session.prompt(c.spec.Model, message, &activePrompt{ctx: ctx, api: c.api, tools: c.tools, on: on})
}
