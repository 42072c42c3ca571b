// Package provider is the engine for models that are not Google's. Call [Find], then [New].
//
// It speaks three wire formats: OpenAI's Responses API, the chat API that most other servers have copied, and
// Ollama's own API. go-openai supplies the types of the first two, and package transport sends every request.
// go-openai's HTTP client is not used, because it drops the fields of a chat message that it does not know.
package provider

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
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
	account := fmt.Sprintf("%s-%.8x", p.Name, sha256.Sum256([]byte(p.BaseURL+" "+p.Key)))
	return &Engine{
		Provider: p, pool: sync.OnceValues(network.Transport), limiter: transport.NewLimiter(stateDir, account),
	}
}

// connect returns a pool, and a request without a body for a path below the provider's address.
// A pool follows no redirect, so the key and the headers go to no other address.
func (e *Engine) connect(ctx context.Context, method, path string) (*http.Transport, *http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.BaseURL, nil)
	if err != nil || request.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, nil, fault.New(fault.BadSettings, "the provider "+e.Name+" has no usable address",
			"set CUSTOM_API_URL, OPENAI_BASE_URL or OLLAMA_HOST to one such as http://localhost:8080/v1")
	}
	if e.Key == "" && e.KeyEnv != "" && !e.keyOptional {
		return nil, nil, fault.New(fault.NoCredential, "there is no key for the provider "+e.Name, "set "+e.KeyEnv)
	}
	request.URL.Path = "/" + strings.TrimPrefix(request.URL.JoinPath(path).Path, "/")
	request.Header.Set("Content-Type", "application/json")
	if password, ok := request.URL.User.Password(); ok {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	if e.Key != "" {
		request.Header.Set("Authorization", "Bearer "+e.Key)
		if request.URL.Query().Has("api-version") { // Azure's dated APIs take a key only in this header
			request.Header.Set("Api-Key", e.Key)
		}
	}
	for name, value := range e.Headers {
		request.Header.Set(name, value)
	}
	pool, err := e.pool()
	return pool, request, err
}

// Info implements [llm.Engine].
func (e *Engine) Info(ctx context.Context) (llm.Info, error) {
	info := llm.Info{Name: e.Name, Credential: llm.Credential{Kind: "none"}, Quotas: e.limiter.Quotas()}
	if e.Key != "" {
		info.Credential = llm.Credential{Kind: "api_key", Source: e.KeyEnv}
	}
	_, _, err := e.connect(ctx, http.MethodGet, "")
	return info, err
}

// Close implements [llm.Engine].
func (e *Engine) Close() error {
	if pool, err := e.pool(); err == nil {
		pool.CloseIdleConnections()
	}
	return nil
}

// Open implements [llm.Engine].
func (e *Engine) Open(ctx context.Context, spec llm.Spec) (llm.Chat, error) {
	c := &conversation{engine: e, spec: spec, model: strings.TrimPrefix(spec.Model, e.Name+":"), format: chatAPI{}}
	path := "chat/completions"
	switch e.API {
	case "responses":
		c.format, path = responsesAPI{}, "responses"
	case "ollama":
		c.format, path = ollamaAPI{}, "../api/chat"
	}
	pool, request, err := e.connect(ctx, http.MethodPost, path)
	switch {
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
	c.request, c.session = request, transport.NewSession(pool, e.limiter, spec)
	c.add(spec.System, c.format.message("system", spec.System, nil))
	if err := c.session.Start(ctx, nil); err != nil {
		return nil, err
	}
	return &toolloop.Chat{Engine: e.Name, Spec: spec, Session: c.session, Conversation: c}, nil
}

// Models implements [llm.ModelLister].
func (e *Engine) Models(ctx context.Context) (models []string, _ error) {
	pool, request, err := e.connect(ctx, http.MethodGet, "models")
	if err != nil {
		return nil, err
	}
	response, err := pool.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var list openai.ModelsList
	for object, err := range events(response) {
		if err != nil {
			return nil, e.explain(err, e.Name).Err
		}
		_ = json.Unmarshal(object, &list) // a field of another type is left out
	}
	for _, model := range list.Models {
		models = append(models, e.Name+":"+model.ID)
	}
	slices.Sort(models)
	return models, nil
}
