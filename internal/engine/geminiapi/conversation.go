package geminiapi

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const noSearch = "Web search is not available. Answer from what you know, and say what you could not check."

// A conversation is a toolloop.Conversation in the form of generateContent.
type conversation struct {
	engine     Engine
	connection *gemini.Connection
	session    *gemini.Session
	spec       llm.Spec
	model      string // with any alias resolved

	contents []gemini.Content
	cache    record        // of the cache in use; its Name is "" if there is none
	uncached []gemini.Part // the first message without the files, which a cache holds
}

func (c *conversation) AddMessage(ctx context.Context, message llm.Message) error {
	parts := text.Each(message.Texts, func(text string) gemini.Part { return gemini.Part{Text: text} })
	for _, image := range message.Images {
		parts = append(parts, gemini.Part{InlineData: new(gemini.Blob(image))})
	}
	first := len(c.contents) == 0
	if first && !c.spec.SearchFrom.IsZero() {
		// Google's filter is reported to let other pages through.
		parts = append(parts, gemini.Part{Text: fmt.Sprintf("Use only pages published on or after %s and before %s.\n",
			c.spec.SearchFrom.Format(time.DateOnly), c.spec.SearchBefore.Format(time.DateOnly))})
	}
	if first && c.spec.CacheThread != "" {
		isFile := func(part gemini.Part) bool { return part.InlineData != nil || part.Text == message.Files }
		c.uncached = slices.DeleteFunc(slices.Clone(parts), isFile)
		// Without a cache the files are sent as usual.
		if err := c.useCache(ctx, text.Filter(parts, isFile)); err != nil && c.spec.CacheTTL > 0 {
			c.session.Note("Nothing was cached for %s: %v", c.model, err)
		}
	}
	c.add("user", parts...)
	return nil
}

// AddResult keeps the results of one turn's calls in one content, as the API requires.
func (c *conversation) AddResult(call llm.ToolCall, output string, failed bool) {
	key := "output"
	if failed {
		key = "error"
	}
	if c.contents[len(c.contents)-1].Role == "model" {
		c.add("user")
	}
	results := &c.contents[len(c.contents)-1]
	response := gemini.Function{ID: call.ID, Name: call.Name, Response: map[string]string{key: output}}
	results.Parts = append(results.Parts, gemini.Part{FunctionResponse: &response})
}

func (c *conversation) add(role string, parts ...gemini.Part) {
	c.contents = append(c.contents, gemini.Content{Role: role, Parts: parts})
}

func (c *conversation) Next(ctx context.Context) ([]llm.ToolCall, error) {
	body, err := text.CompactJSON(c.request())
	if err != nil {
		return nil, err
	}
	method := ":streamGenerateContent"
	if c.spec.Draw {
		method = ":generateContent"
	}
	resource := c.connection.ModelPath(c.model) + method
	response, err := c.session.Generate(ctx, gemini.Request{Resource: resource, Body: body})
	switch {
	case err == nil:
		c.addTurn(response.Candidates[0].Content.Parts)
		return response.Calls, nil
	case c.cache.Name != "" && isCacheGone(err):
		// If the record cannot be removed, the next question tries the cache once more.
		_ = os.Remove(c.cache.file)
		c.cache = record{}
		c.session.Note("The thread's cache was gone, so the files were sent in full.")
		return c.Next(ctx)
	case c.spec.Search && fault.Is(err, fault.QuotaExhausted) && c.spec.Budget.CallsLeft() > 0:
		// Searching has a quota of its own. The session has noted the failure.
		c.spec.Search, c.cache = false, record{}
		c.add("user", gemini.Part{Text: noSearch})
		return c.Next(ctx)
	}
	return nil, err
}

// addTurn keeps what the model said, with the signatures that the API wants back.
func (c *conversation) addTurn(parts []gemini.Part) {
	var kept []gemini.Part
	for _, part := range parts {
		switch {
		case part.FunctionCall != nil:
		case part.Thought:
			// This is a summary of the model's thinking, or the draft of an image.
			continue
		case part.Text == "" && part.InlineData == nil:
			// A stream sends the last signature in an empty part, which the API would refuse.
			if len(kept) > 0 {
				kept[len(kept)-1].Sign(part.Signature)
			}
			continue
		}
		kept = append(kept, part)
	}
	c.add("model", kept...)
}

// A request is the body of generateContent.
type request struct {
	prompt
	CachedContent string           `json:"cachedContent,omitempty"`
	Config        generationConfig `json:"generationConfig"`
}

// A cachedContent is the body of a request to make a cache.
type cachedContent struct {
	prompt
	Model       string `json:"model"`
	TTL         string `json:"ttl"`
	DisplayName string `json:"displayName"`
}

// A prompt is the part of a request that a cache can hold.
type prompt struct {
	Contents []gemini.Content `json:"contents"`
	System   *gemini.Content  `json:"systemInstruction,omitempty"`
	Tools    []tool           `json:"tools,omitempty"`
}

type tool struct {
	Functions []declaration `json:"functionDeclarations,omitempty"`
	Search    *search       `json:"googleSearch,omitempty"`
}

type declaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parametersJsonSchema"`
}

type search struct {
	Period period `json:"timeRangeFilter,omitzero"`
}

type period struct {
	Start time.Time `json:"startTime"`
	End   time.Time `json:"endTime"`
}

type generationConfig struct {
	Temperature     *float64 `json:"temperature,omitempty"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty"`
	Modalities      []string `json:"responseModalities,omitempty"`
	Thinking        thinking `json:"thinkingConfig,omitzero"`
}

type thinking struct {
	gemini.Thinking
	IncludeThoughts bool `json:"includeThoughts"`
}

func (c *conversation) request() request {
	r := request{
		prompt: c.prompt(c.contents...), CachedContent: c.cache.Name,
		Config: generationConfig{Temperature: c.spec.Temperature, MaxOutputTokens: c.spec.MaxOutputTokens},
	}
	if c.cache.Name != "" {
		// The API refuses a request that repeats what its cache holds.
		r.prompt = prompt{Contents: append([]gemini.Content{gemini.UserContent(c.uncached...)}, c.contents[1:]...)}
	}
	switch setting, known := gemini.ThinkingFor(c.model, c.spec.Effort); {
	case c.spec.Draw:
		r.System, r.Config.Modalities = nil, []string{"TEXT", "IMAGE"}
	case strings.HasPrefix(c.model, "gemini-2.5"):
		r.Config.Thinking = thinking{gemini.Thinking{Budget: setting.Budget}, true}
	case known:
		r.Config.Thinking = thinking{gemini.Thinking{Level: setting.Level}, true}
	}
	return r
}

func (c *conversation) prompt(contents ...gemini.Content) prompt {
	p := prompt{Contents: contents, System: new(gemini.UserContent(gemini.Part{Text: c.spec.System}))}
	if c.spec.Tools != nil {
		functions := text.Each(c.spec.Tools.Tools(), func(t llm.Tool) declaration { return declaration(t) })
		p.Tools = append(p.Tools, tool{Functions: functions})
	}
	if c.spec.Search {
		p.Tools = append(p.Tools, tool{Search: &search{period{c.spec.SearchFrom, c.spec.SearchBefore}}})
	}
	return p
}
