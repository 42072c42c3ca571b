package standin

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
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
	Contents          []Content `json:"contents"`
	SystemInstruction Content   `json:"systemInstruction"`
	Tools             []Tool    `json:"tools"`
	GenerationConfig  struct {
		Temperature     *float64 `json:"temperature"`
		MaxOutputTokens int      `json:"maxOutputTokens"`
		ThinkingConfig  struct {
			ThinkingLevel  string `json:"thinkingLevel"`
			ThinkingBudget int    `json:"thinkingBudget"`
		} `json:"thinkingConfig"`
	} `json:"generationConfig"`
}

// A Tool is what the model is offered.
type Tool struct {
	FunctionDeclarations []Declaration `json:"functionDeclarations"`
	GoogleSearch         *struct{}     `json:"googleSearch"`
}

// A Declaration names a function.
type Declaration struct {
	Name string `json:"name"`
}

// Content is one turn of a conversation.
type Content struct {
	Role  string `json:"role,omitempty"`
	Parts []Part `json:"parts"`
}

// A Part is one piece of a turn.
type Part struct {
	Text             string      `json:"text,omitempty"`
	Thought          bool        `json:"thought,omitempty"`
	InlineData       *Blob       `json:"inlineData,omitempty"`
	FunctionCall     *Call       `json:"functionCall,omitempty"`
	FunctionResponse *CallResult `json:"functionResponse,omitempty"`
}

// A Blob is an image or a PDF.
type Blob struct {
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

// A Call is the model's use of a tool.
type Call struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// A CallResult is what the CLI tells the model about a [Call].
type CallResult struct {
	Name     string `json:"name"`
	Response struct {
		Output string `json:"output"`
		Error  string `json:"error"`
	} `json:"response"`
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
				results = append(results, result.Response.Output+result.Response.Error)
			}
		}
	}
	return results
}
