// Package standin is a scripted Gemini API on the loopback interface. Call
// [Start] with a [Script] and point the Gemini CLI at [Server.URL].
//
// It lets the real CLI run with no network and no key: in tests, benchmarks,
// doctor and --demo.
package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// A Script answers one request. It may be called concurrently.
type Script func(*Request) Reply

// A Server is a running stand-in.
type Server struct {
	// URL is the value for GOOGLE_GEMINI_BASE_URL.
	URL string
	// Close stops the server and cuts the requests in flight.
	Close func() error
}

// Start serves script on a free loopback port.
func Start(script Script) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the stand-in API: %w", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(script.serve), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // Serve ends only at Close.
	return &Server{URL: "http://" + listener.Addr().String(), Close: server.Close}, nil
}

func (script Script) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	model, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	request := &Request{
		Model: model, Method: cmp.Or(method, r.Method), Key: r.Header.Get("X-Goog-Api-Key"),
		URL: r.Host + r.RequestURI, Header: r.Header, Body: body,
	}
	reply := script(request)
	if llm.Sleep(r.Context(), reply.Delay) == nil {
		reply.write(r.Context(), w, request)
	}
}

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

// Payload decodes the body on first use, so that benchmarks do not time it. The result is kept, so it stays the same if
// Body is replaced later.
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
