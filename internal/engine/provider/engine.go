// Package provider is the engine for models that are not Google's. Call [Find], then [New].
//
// It speaks three wire formats: OpenAI's Responses API, the chat API that most other servers have copied, and
// Ollama's own API. go-openai supplies the types of the first two, and package transport sends every request.
// go-openai's HTTP client is not used, because it drops the fields of a chat message that it does not know.
package provider

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// An Engine is an [llm.Engine] for one provider's models, which are named PROVIDER:NAME.
type Engine struct {
	Provider

	pool    func() (*http.Transport, error)
	limiter *transport.Limiter
	refused sync.Map // from a model's name to the []*option that it does not take
}

// New returns an Engine, and contacts nobody. Its quotas are kept in stateDir, or in memory if that is "".
func New(p Provider, network transport.Network, stateDir string) *Engine {
	account := p.Name + "-" + text.Digest(p.BaseURL, p.Key)
	pool := sync.OnceValues(func() (*http.Transport, error) { return p.newPool(network) })
	return &Engine{Provider: p, pool: pool, limiter: transport.NewLimiter(stateDir, account)}
}

// newPool returns a pool of sockets, or says why the provider cannot be used.
func (p Provider) newPool(network transport.Network) (*http.Transport, error) {
	address, err := url.Parse(p.BaseURL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fault.New(fault.BadSettings, "the provider "+p.Name+" has no usable address",
			"set CUSTOM_API_URL, OPENAI_BASE_URL or OLLAMA_HOST to one such as http://localhost:8080/v1")
	}
	if p.Key == "" && p.KeyEnv != "" && !p.keyOptional {
		return nil, fault.New(fault.NoCredential, "there is no key for the provider "+p.Name, "set "+p.KeyEnv)
	}
	return network.Transport(true)
}

// send makes one request for a path below the provider's address.
// A pool follows no redirect, so the key and the headers go to no other address.
func (e *Engine) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	pool, err := e.pool()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, e.BaseURL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.Path = "/" + strings.TrimPrefix(request.URL.JoinPath(path).Path, "/")
	request.Header.Set("Content-Type", "application/json")
	if password, ok := request.URL.User.Password(); ok {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	if e.Key != "" {
		request.Header.Set("Authorization", "Bearer "+e.Key)
		// Azure's dated APIs take a key only in this header.
		if request.URL.Query().Has("api-version") {
			request.Header.Set("Api-Key", e.Key)
		}
	}
	for name, value := range e.Headers {
		request.Header.Set(name, value)
	}
	return pool.RoundTrip(request)
}

// Info implements [llm.Engine].
func (e *Engine) Info(context.Context) (llm.Info, error) {
	info := llm.Info{Name: e.Name, Credential: llm.Credential{Kind: "none"}, Quotas: e.limiter.Quotas()}
	if e.Key != "" {
		info.Credential = llm.Credential{Kind: "api_key", Source: e.KeyEnv}
	}
	_, err := e.pool()
	return info, err
}

// Close implements [llm.Engine]. An Engine lasts as long as the process, so its idle sockets need no closing.
func (*Engine) Close() error { return nil }

// Open implements [llm.Engine].
func (e *Engine) Open(ctx context.Context, spec llm.Spec) (llm.Chat, error) {
	c := &conversation{engine: e, spec: spec, model: strings.TrimPrefix(spec.Model, e.Name+":"), format: chatAPI{}}
	c.path = "chat/completions"
	switch e.API {
	case "responses":
		c.format, c.path = responsesAPI{}, "responses"
	case "ollama":
		c.format, c.path = ollamaAPI{}, "../api/chat"
	}
	switch _, err := e.pool(); {
	case err != nil:
		return nil, err
	case spec.Search:
		return nil, fault.Invalid("search with one of Gemini's models", "%s cannot search the web", spec.Model)
	case spec.Draw:
		return nil, fault.Invalid("set image_model to one of Gemini's models", "%s cannot make images", spec.Model)
	}
	if known, ok := e.refused.Load(c.model); ok {
		c.refused = slices.Clone(known.([]*option))
	}
	if spec.Tools != nil {
		c.tools = spec.Tools.Tools()
	}
	c.session = transport.NewSession(e.limiter, spec)
	c.add(spec.System, c.format.message("system", spec.System, nil))
	chat := &toolloop.Chat{Engine: e.Name, Tools: spec.Tools, Session: c.session, Conversation: c}
	return chat, c.session.Start(ctx, nil)
}

// Models implements [llm.ModelLister].
func (e *Engine) Models(ctx context.Context) (models []string, _ error) {
	response, err := e.send(ctx, http.MethodGet, "models", nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	for object, err := range events(response) {
		if err != nil {
			return nil, e.explain(err, e.Name).Err
		}
		for _, model := range decode[openai.ModelsList](object).Models {
			models = append(models, e.Name+":"+model.ID)
		}
	}
	slices.Sort(models)
	return models, nil
}
