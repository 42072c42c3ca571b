// Package geminiapi is the engine that calls Gemini's API directly, with no CLI.
package geminiapi

import (
	"cmp"
	"context"
	"net/http"

	"google.golang.org/genai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const name = "api"

// An Engine is an [llm.Engine] for an API key or Vertex AI.
type Engine struct {
	Client *gemini.Client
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
	return connection.Describe(name), err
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
	session := connection.Session(spec, false)
	// The connection puts in the real address and credential.
	config := &genai.ClientConfig{
		APIKey: "unused", Backend: genai.BackendGeminiAPI, HTTPClient: &http.Client{Transport: session},
		HTTPOptions: genai.HTTPOptions{
			BaseURL: "http://route.invalid/", APIVersion: connection.Version, RetryOptions: &genai.HTTPRetryOptions{Attempts: new(int32(1))},
		},
	}
	if connection.Kind == gemini.KindVertex {
		config.Backend = genai.BackendVertexAI
	}
	client, err := genai.NewClient(ctx, config)
	return &chat{client, session, spec}, err
}

type chat struct {
	client  *genai.Client
	session *transport.Session
	spec    llm.Spec
}

func (c *chat) Send(ctx context.Context, message llm.Message, on func(llm.Event)) (llm.Reply, error) {
	config := &genai.GenerateContentConfig{}
	if c.spec.Draw {
		config.ResponseModalities = []string{"TEXT", "IMAGE"}
	}
	if c.spec.Temperature != nil {
		config.Temperature = new(float32(*c.spec.Temperature))
	}
	content := &genai.Content{Role: genai.RoleUser}
	for _, text := range message.Texts {
		content.Parts = append(content.Parts, genai.NewPartFromText(text))
	}
	c.session.Begin(message, on)
	response, err := c.client.Models.GenerateContent(ctx, c.spec.Model, []*genai.Content{content}, config)
	reply, failure := c.session.End()
	reply.Engine = name
	if err != nil {
		return reply, cmp.Or(context.Cause(ctx), failure, err)
	}
	for _, part := range response.Candidates[0].Content.Parts {
		if part.InlineData != nil && !part.Thought { // thoughts hold drafts
			reply.Images = append(reply.Images, llm.Image{MIME: part.InlineData.MIMEType, Data: part.InlineData.Data})
		}
	}
	return reply, nil
}

func (*chat) Close() {}
