// Package geminiapi is the engine that calls Gemini's API directly, with no CLI.
package geminiapi

import (
	"context"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const name = "api"

// An Engine is an [llm.Engine] for an API key or Vertex AI.
type Engine struct {
	Client *gemini.Client
	// Reason tells the user why this engine is used, if they did not choose it.
	Reason string
}

func (e Engine) connect() (*gemini.Connection, error) {
	connection, err := e.Client.Connect()
	if err == nil && !connection.Direct() {
		err = fault.New(fault.NoCredential,
			"this calls the API directly, which needs a Gemini API key or Vertex AI, and the credential is a sign-in",
			gemini.GetKeyHint)
	}
	return connection, err
}

// Info implements [llm.Engine].
func (e Engine) Info(context.Context) (llm.Info, error) {
	connection, err := e.connect()
	info := connection.Describe(name)
	info.Notes = text.AppendNew(info.Notes, e.Reason)
	return info, err
}

// Close implements [llm.Engine].
func (e Engine) Close() error {
	e.Client.Close()
	return nil
}

// Open implements [llm.Engine].
func (e Engine) Open(ctx context.Context, spec llm.Spec) (llm.Chat, error) {
	connection, err := e.connect()
	if err != nil {
		return nil, err
	}
	if !spec.SearchFrom.IsZero() && connection.Kind == gemini.KindVertex {
		return nil, fault.Invalid("use a Gemini API key, or put the dates in the question",
			"Vertex AI cannot search by date")
	}
	c := &conversation{
		engine: e, connection: connection, session: connection.Session(spec),
		spec: spec, model: connection.Resolve(spec.Model),
	}
	chat := &toolloop.Chat{Engine: name, Tools: spec.Tools, Session: c.session.Session, Conversation: c}
	return chat, c.session.Start(ctx, nil)
}
