package gemini

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// lenient lets half of a surrogate pair pass, which JavaScript makes by cutting a string.
func lenient() json.Options { return jsontext.AllowInvalidUTF8(true) }

// A call is one turn of Gemini, in the form of generateContent.
type call struct {
	route   Route
	purpose transport.Purpose
	streams bool
	direct  bool // the caller is genai, not the CLI
	request request
	told    bool // to answer now

	kept     output // what earlier requests gave of a turn that continues
	wasReset bool   // a request failed, and with it the kept text was reset
}

// A request names the fields that we change. The rest passes as it is.
type request struct {
	Contents          []content      `json:"contents"`
	Tools             []tool         `json:"tools,omitempty"`
	ToolConfig        jsontext.Value `json:"toolConfig,omitzero"`
	ContinuationToken string         `json:"continuationToken,omitempty"`
	CachedContent     string         `json:"cachedContent,omitempty"`
	Store             *bool          `json:"store,omitzero"`
	Rest              jsontext.Value `json:",embed"`
}

type content struct {
	Role  string           `json:"role,omitempty"`
	Parts []jsontext.Value `json:"parts"`
}

type tool struct {
	Functions []jsontext.Value `json:"functionDeclarations,omitempty"`
	Search    jsontext.Value   `json:"googleSearch,omitzero"`
	Rest      jsontext.Value   `json:",embed"`
}

// format reads requests. With asides, a call that is not streamed is one that
// the CLI makes for itself, to search or to choose a model.
func (r Route) format(asides bool) transport.Format {
	return func(original *http.Request, body []byte) (transport.Call, error) {
		model, method, _ := strings.Cut(path.Base(original.URL.Path), ":")
		c := &call{route: r, streams: method == "streamGenerateContent", direct: !asides}
		if err := json.Unmarshal(body, &c.request, lenient()); err != nil {
			return nil, fmt.Errorf("reading a request for the Gemini API: %w", err)
		}
		for _, turn := range c.request.Contents {
			if c.direct && turn.Role == "model" {
				if err := unwrapSignatures(turn.Parts); err != nil {
					return nil, fmt.Errorf("reading a thought's signature: %w", err)
				}
			}
		}
		c.purpose = transport.Purpose{Model: model, Aside: asides && !c.streams}
		c.purpose.Search = (c.purpose.Aside || c.direct) && slices.ContainsFunc(c.request.Tools, func(t tool) bool { return t.Search != nil })
		if r.isGoogleAI() {
			// A new project keeps requests unless told not to. Vertex AI and gateways may refuse the field.
			c.request.Store = new(false)
		}
		return c, nil
	}
}

func (c *call) Purpose() transport.Purpose { return c.purpose }

func (c *call) Body(answerNow bool) ([]byte, error) {
	r := &c.request
	hasFunctions := slices.ContainsFunc(r.Tools, func(t tool) bool { return len(t.Functions) > 0 })
	// A turn that continues must be sent as it began.
	if answerNow && (hasFunctions || r.CachedContent != "") && !c.told && r.ContinuationToken == "" {
		words := jsontext.Value(fmt.Sprintf(`{"text":%q}`, transport.AnswerNow))
		r.Contents = append(r.Contents, content{Role: "user", Parts: []jsontext.Value{words}})
		c.told = true
		if hasFunctions { // beside a cache, which holds the tools, the API refuses this
			r.ToolConfig = jsontext.Value(`{"functionCallingConfig":{"mode":"NONE"}}`)
		}
	}
	return json.Marshal(r, lenient())
}
