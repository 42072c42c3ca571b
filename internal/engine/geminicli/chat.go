package geminicli

import (
	"cmp"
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
	pool       *pool
	connection *gemini.Connection
	spec       llm.Spec
	api        *transport.Session

	session  *session
	tools    *toolBudget // nil without tools
	answered bool        // the session holds an answer, so it cannot be replaced
	counted  transcript  // what has been reported of a session that is not relayed
}

// open replaces the session with an empty one.
func (c *chat) open(ctx context.Context) (err error) {
	c.Close()
	if c.session, err = c.pool.open(ctx, launchFor(c.connection, c.spec), roomFor(c.connection, c.spec)); err != nil {
		return err
	}
	c.tools, c.counted = nil, transcript{}
	if c.spec.Tools != nil {
		c.tools = &toolBudget{Toolbox: c.spec.Tools, note: c.api.Note, maxCalls: maxToolCalls}
		if !c.connection.Direct() {
			// Each round of tools is an API call, and there is no relay to count them.
			c.tools.maxCalls = min(maxToolCalls, c.spec.Budget.CallsLeft()-3)
			c.tools.shortOfTime = c.api.ShortOfTime
		}
		c.pool.tools.bind(c.session.toolToken, c.tools)
	}
	return nil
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
	if c.tools != nil && c.session != nil && !c.pool.tools.listed(c.session.toolToken) {
		c.api.Note("The Gemini CLI did not load the tools for reading files, so Gemini could not explore the project.")
	}
	reply, apiErr := c.api.End()
	reply.Engine = engineName
	if !fault.Is(err, fault.UnsafeCLI) {
		// The CLI knows only that the relay refused its request.
		err = cmp.Or(apiErr, err)
	}
	if err != nil || ctx.Err() != nil {
		return reply, cmp.Or(context.Cause(ctx), err)
	}
	c.answered = true
	if c.tools != nil {
		c.tools.addText(len(reply.Text))
	}
	return c.checkEnding(reply, message), nil
}

func (c *chat) checkEnding(reply llm.Reply, message llm.Message) llm.Reply {
	var marked bool
	reply.Text, marked = strings.CutSuffix(strings.TrimSpace(reply.Text), endMark)
	switch {
	case reply.Finish != "" || message.EndsInBlock:
	case marked:
		reply.Finish = llm.Complete
	default:
		reply.Finish = llm.Cut
		reply.Notes = append(reply.Notes, "The answer lacks the closing mark that Gemini was asked for, so it may be cut short.")
	}
	return reply
}

// sendRelayed leaves the text, the counting and the retries to the transport. The CLI only runs the tools.
func (c *chat) sendRelayed(ctx context.Context, message llm.Message) error {
	try := func() error {
		marked := message
		marked.Texts = slices.Clone(message.Texts)
		marked.Texts[0] = c.pool.relay.mark(c.session.relayID) + marked.Texts[0]
		defer c.pool.relay.bind(ctx, c.session.relayID, c.api)()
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

// sendSignedIn sees only what ACP and the CLI's transcript tell, and can only repeat the whole message.
func (c *chat) sendSignedIn(ctx context.Context, message llm.Message) {
	if !message.EndsInBlock {
		message.Texts = append(slices.Clip(message.Texts), askForMark)
	}
	used := false
	c.api.Run(ctx, transport.Purpose{Model: c.spec.Model}, func(bool) transport.Turn {
		var (
			turn transport.Turn
			err  error
		)
		if used {
			err = c.open(ctx)
		}
		used = true
		if err == nil {
			turn, err = c.prompt(ctx, message, c.api.Emit)
			c.countTranscript(&turn)
		}
		turn.Failure = explain(err, c.connection.Credential)
		if c.answered {
			turn.Tries = 0
		}
		if fault.Is(err, fault.BadCredential, fault.UnsupportedAccount) && c.session != nil {
			c.pool.retire(c.session.process) // the next process reads the sign-in anew
		}
		return turn
	})
}

func (c *chat) countTranscript(turn *transport.Turn) {
	all, err := c.session.transcript()
	if err != nil && c.spec.Search {
		c.api.Note("The sources are unknown: %v.", err)
	}
	searches := all.searches[min(len(c.counted.searches), len(all.searches)):]
	for _, search := range searches {
		c.api.CountSearch(search.sources, search.failure)
	}
	// The transport has counted the first call.
	turn.Usage.APICalls = max(all.turns-c.counted.turns+len(searches)-1, 0)
	c.counted = all
}

func (c *chat) prompt(ctx context.Context, message llm.Message, on func(llm.Event)) (transport.Turn, error) {
	if c.tools != nil {
		c.tools.addMessage(message)
	}
	return c.session.prompt(ctx, c.spec.Model, message, on)
}
