package gemini

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A Session is a [transport.Session] that speaks generateContent.
type Session struct {
	*transport.Session
	connection *Connection

	refusedLevel atomic.Value // a level of thinking that the model does not take
	toolCalls    int          // so far; only the chat's own turns add to it, and they come one at a time
}

// Session returns the session for one chat.
func (c *Connection) Session(spec llm.Spec) *Session {
	return &Session{Session: transport.NewSession(c.limiter, spec), connection: c}
}

// A Request is one call of the API.
type Request struct {
	Resource string      // such as models/NAME:streamGenerateContent or models?pageSize=5
	Header   http.Header // only the headers that name the client are passed on
	Body     []byte
	// Auxiliary marks a request that the CLI makes for itself, to search or to choose a model.
	Auxiliary bool
}

// Generate returns a whole turn with one candidate, however many tries and continuations that takes.
func (s *Session) Generate(ctx context.Context, r Request) (Response, error) {
	model, _, _ := strings.Cut(path.Base(r.Resource), ":")
	g := &generation{session: s, request: r, purpose: transport.Purpose{Model: model, Auxiliary: r.Auxiliary}}
	if err := json.Unmarshal(r.Body, &g.body); err != nil {
		return Response{}, fmt.Errorf("reading a request for the Gemini API: %w", err)
	}
	var tools []struct{ FunctionDeclarations, GoogleSearch json.RawMessage }
	g.body.get("tools", &tools)
	for _, tool := range tools {
		g.hasFunctions = g.hasFunctions || tool.FunctionDeclarations != nil
		g.purpose.Search = g.purpose.Search || tool.GoogleSearch != nil
	}
	if strings.Contains(s.connection.BaseURL, googleAIHost) {
		// A new project keeps requests unless told not to. Vertex AI and gateways may refuse the field.
		g.body.set(false, "store")
	}
	if turn := s.Do(ctx, g.purpose, g); turn.Err != nil {
		return Response{}, turn.Err
	}
	return g.result, nil
}

// A generation is the [transport.Codec] for one turn of Gemini.
type generation struct {
	session      *Session
	request      Request
	purpose      transport.Purpose
	body         object
	hasFunctions bool
	toldToAnswer bool

	earlier  output // what earlier requests gave of a turn that continues
	wasReset bool   // the last request failed, so the caller has dropped the earlier text
	result   Response
}

func (g *generation) Send(ctx context.Context, answerNow bool) (*http.Response, error) {
	hasTools := g.hasFunctions || g.body["cachedContent"] != nil
	// A turn that continues must be sent as it began.
	if answerNow && hasTools && !g.toldToAnswer && g.earlier.ContinuationToken == "" {
		var contents []json.RawMessage
		g.body.get("contents", &contents)
		instruction, _ := text.CompactJSON(UserContent(Part{Text: transport.AnswerNow}))
		g.body.set(append(contents, instruction), "contents")
		g.toldToAnswer = true
		// The API refuses a toolConfig beside a cache.
		if g.hasFunctions {
			g.body.set("NONE", "toolConfig", "functionCallingConfig", "mode")
		}
	}
	if level := g.thinkingLevel(); level == g.session.refusedLevel.Load() {
		g.body.set(safeLevels[level], "generationConfig", "thinkingConfig", "thinkingLevel")
	}
	// Every member of the body is valid JSON, so encoding cannot fail.
	g.request.Body, _ = text.CompactJSON(g.body)
	return g.session.connection.send(ctx, http.MethodPost, g.request)
}

func (g *generation) thinkingLevel() string {
	var config struct{ ThinkingConfig Thinking }
	g.body.get("generationConfig", &config)
	return config.ThinkingConfig.Level
}

// An object is a JSON object whose members stay encoded, so that those we do not know pass through unchanged.
type object map[string]json.RawMessage

// get decodes a member into value, and leaves value alone if the member is missing.
func (o object) get(name string, value any) { _ = json.Unmarshal(o[name], value) }

// set replaces the member at a path of names. The value must be one that can be encoded.
func (o object) set(value any, names ...string) {
	if len(names) > 1 {
		var inner object
		if o.get(names[0], &inner); inner == nil {
			inner = object{}
		}
		inner.set(value, names[1:]...)
		value = inner
	}
	o[names[0]], _ = text.CompactJSON(value)
}
