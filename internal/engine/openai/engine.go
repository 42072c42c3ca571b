// Package openai is the engine for providers that speak OpenAI's chat API. Call [Find], then [New].
package openai

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// An Engine is an [llm.Engine] for one provider's models, which are named PROVIDER:NAME.
type Engine struct {
	provider Provider
	pool     func() (*http.Transport, error)
	limiter  *transport.Limiter
	refused  sync.Map // the set of refusals, so that a server learns each once
}

// New returns an Engine, and contacts nobody. Its quotas are kept in stateDir, or in memory if that is "".
func New(provider Provider, network transport.Network, stateDir string) *Engine {
	account := fmt.Sprintf("%s-%.8x", provider.Name, sha256.Sum256([]byte(provider.BaseURL+" "+provider.Key)))
	return &Engine{provider: provider, pool: sync.OnceValues(network.Transport), limiter: transport.NewLimiter(stateDir, account)}
}

func (e *Engine) connect() (*http.Transport, error) {
	p := e.provider
	if base, err := url.Parse(p.BaseURL); err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fault.New(fault.BadSettings, "the provider "+p.Name+" has no usable address",
			"set CUSTOM_API_URL (for custom) or OLLAMA_HOST (for ollama) to one such as http://localhost:8080/v1")
	}
	if p.Key == "" && p.KeyEnv != "" && !p.keyOptional {
		return nil, fault.New(fault.NoCredential, "there is no key for the provider "+p.Name, "set "+p.KeyEnv)
	}
	return e.pool()
}

// Info implements [llm.Engine].
func (e *Engine) Info(context.Context) (llm.Info, error) {
	info := llm.Info{Name: e.provider.Name, Credential: llm.Credential{Kind: "none"}, Quotas: e.limiter.Quotas()}
	if e.provider.Key != "" {
		info.Credential = llm.Credential{Kind: "api_key", Source: e.provider.KeyEnv}
	}
	_, err := e.connect()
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
	pool, err := e.connect()
	switch {
	case err != nil:
		return nil, err
	case spec.Search:
		return nil, fault.Invalid("search with one of Gemini's models", "%s cannot search the web", spec.Model)
	case spec.Draw:
		return nil, fault.Invalid("set image_model to one of Gemini's models", "%s cannot make images", spec.Model)
	}
	c := &conversation{
		engine: e, spec: spec, model: strings.TrimPrefix(spec.Model, e.provider.Name+":"),
		messages: []sdk.ChatCompletionMessage{{Role: sdk.ChatMessageRoleSystem, Content: spec.System}}, reasoning: map[int][]detail{},
	}
	c.session = transport.NewSession(transport.API{Base: pool, Format: c.format, Limiter: e.limiter}, spec)
	if err := c.session.Start(ctx, nil); err != nil {
		return nil, err
	}
	c.client = e.client(c.session)
	return &toolloop.Chat{Engine: e.provider.Name, Spec: spec, Session: c.session, Conversation: c}, nil
}

// client follows no redirect, so that the key goes nowhere else.
func (e *Engine) client(next http.RoundTripper) *sdk.Client {
	config := sdk.DefaultConfig(e.provider.Key)
	config.BaseURL = e.provider.BaseURL
	config.HTTPClient = &http.Client{Transport: next, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return sdk.NewClientWithConfig(config)
}

// Models implements [llm.ModelLister].
func (e *Engine) Models(ctx context.Context) ([]string, error) {
	pool, err := e.connect()
	if err != nil {
		return nil, err
	}
	list, err := e.client(pool).ListModels(ctx)
	var models []string
	for _, model := range list.Models {
		models = append(models, e.provider.Name+":"+model.ID)
	}
	slices.Sort(models)
	return models, err
}
