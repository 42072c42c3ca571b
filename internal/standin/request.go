package standin

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// A Request is one call to the API.
type Request struct {
	Model  string
	Method string // "streamGenerateContent" or "generateContent"; else the HTTP method
	Key    string
	URL    string // without its scheme
	Header http.Header
	Body   []byte

	once    sync.Once
	payload Payload
}

// Payload is the part of a request's body that scripts look at.
type Payload struct {
	Contents          []gemini.Content
	SystemInstruction gemini.Content
	Tools             []struct {
		FunctionDeclarations []struct{ Name string }
		GoogleSearch         *struct{}
	}
	GenerationConfig struct {
		Temperature     *float64
		MaxOutputTokens int
		ThinkingConfig  struct {
			ThinkingLevel  string
			ThinkingBudget int
		}
	}
}

// Payload decodes the body on first use, so that benchmarks do not time it.
func (r *Request) Payload() Payload {
	r.once.Do(func() { _ = json.Unmarshal(r.Body, &r.payload) })
	return r.payload
}

// Text joins the text of every turn.
func (r *Request) Text() string {
	var text strings.Builder
	for _, content := range r.Payload().Contents {
		for _, part := range content.Parts {
			text.WriteString(part.Text + "\n")
		}
	}
	return text.String()
}

// Tools names the tools that the model is offered.
func (r *Request) Tools() []string {
	var names []string
	for _, tool := range r.Payload().Tools {
		for _, function := range tool.FunctionDeclarations {
			names = append(names, function.Name)
		}
		if tool.GoogleSearch != nil {
			names = append(names, "googleSearch")
		}
	}
	return names
}

// ToolResults lists the output or error of each tool call so far.
func (r *Request) ToolResults() []string {
	var results []string
	for _, content := range r.Payload().Contents {
		for _, part := range content.Parts {
			if result := part.FunctionResponse; result != nil {
				results = append(results, result.Response["output"]+result.Response["error"])
			}
		}
	}
	return results
}
