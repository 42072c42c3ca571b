// Package geminiapi is the engine that calls Gemini's API directly, with no CLI.
package geminiapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"

	"google.golang.org/genai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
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
		err = fault.New(fault.NoCredential, "this calls the API directly, which needs a Gemini API key or Vertex AI, and the credential is a sign-in", gemini.GetKeyHint)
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
		return nil, fault.Invalid("use a Gemini API key, or put the dates in the question", "Vertex AI cannot search by date")
	}
	session := connection.Session(spec, false)
	if err := session.Start(ctx, nil); err != nil {
		return nil, err
	}
	client, err := newClient(ctx, connection, session)
	if err != nil {
		return nil, err
	}
	conversation := &conversation{
		engine: e, connection: connection, session: session, models: client.Models, spec: spec, model: connection.Resolve(spec.Model),
	}
	return &toolloop.Chat{Engine: name, Spec: spec, Session: session, Conversation: conversation}, nil
}

// newClient returns a client whose requests go to next. The connection puts in the real address and credential.
func newClient(ctx context.Context, connection *gemini.Connection, next http.RoundTripper) (*genai.Client, error) {
	config := &genai.ClientConfig{
		APIKey: "unused", Backend: genai.BackendGeminiAPI, HTTPClient: &http.Client{Transport: next},
		HTTPOptions: genai.HTTPOptions{
			BaseURL: "http://route.invalid/", APIVersion: connection.Version, RetryOptions: &genai.HTTPRetryOptions{Attempts: new(int32(1))},
		},
	}
	if connection.Kind == gemini.KindVertex {
		config.Backend, config.Project, config.Location = genai.BackendVertexAI, connection.Project, connection.Location
	}
	return genai.NewClient(ctx, config)
}

// Models implements [llm.ModelLister]. With an error it still returns the aliases.
func (e Engine) Models(ctx context.Context) ([]string, error) {
	models := gemini.Aliases()
	connection, err := e.connect()
	// Vertex AI lists its whole catalogue, without saying which models a project can call.
	if err != nil || connection.Kind == gemini.KindVertex {
		return models, err
	}
	client, err := newClient(ctx, connection, connection)
	if err != nil {
		return models, err
	}
	for model, err := range client.Models.All(ctx) {
		if err != nil {
			return models, explain(connection, err)
		}
		if slices.Contains(model.SupportedActions, "generateContent") {
			models = text.AppendNew(models, path.Base(model.Name))
		}
	}
	return models, nil
}

// explain names the fault of a request that did not pass through a session.
func explain(connection *gemini.Connection, err error) error {
	if refusal, ok := errors.AsType[genai.APIError](err); ok {
		return gemini.ParseError(refusal.Code, refusal.Message).Explain(connection.Credential, "").Err
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // its address is not the real one
	}
	return transport.Unreached(err).Err
}
