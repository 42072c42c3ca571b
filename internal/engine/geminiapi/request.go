package geminiapi

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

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
