// Package standin is a scripted Gemini API on the loopback interface. Call
// [Start] with a [Script] and point the Gemini CLI at [Server.URL].
//
// It lets the real CLI run with no network and no key: in tests, benchmarks,
// doctor and --demo.
package standin

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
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
