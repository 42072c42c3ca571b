package geminicli

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxRequest is above what the limits on text and images can add up to.
const maxRequest = 128 << 20

// markPrefix is random, so that no file or question can contain it.
var markPrefix = "consultation-" + rand.Text() + "-"

// sessionMark goes into a session's prompt, and so into each of its requests. The relay takes the mark out.
func sessionMark(key string) string { return markPrefix + key + " " }

// localContext matches the context that the CLI puts before our prompt. It names the CLI's working folder, which would
// give each process's requests another prefix, and so defeat Google's cache. The relay leaves only today's date in it.
var localContext = regexp.MustCompile(`<session_context>.*?</session_context>`)

// relay is the API as the CLI sees it. It passes each request to the chat that the request
// belongs to. The CLI holds only the process's token, never the user's API key.
func (p *process) relay(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := p.forward(request)
	switch {
	case err != nil:
		// The CLI neither retries a 400 nor answers it with another model.
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":{"code":400,"status":"INVALID_ARGUMENT","message":%q}}`, err)
	case isStreamed(request):
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", body)
	default:
		// A write fails only if the CLI has gone.
		_, _ = w.Write(body)
	}
}

func isStreamed(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, ":streamGenerateContent")
}

// forward returns the body of the answer to one of the CLI's requests.
func (p *process) forward(request *http.Request) ([]byte, error) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("X-Goog-Api-Key")), []byte(p.token)) != 1 {
		return nil, errors.New("unknown token")
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, maxRequest))
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(request.URL.Path, ":countTokens") {
		// The CLI asks only to estimate the size of images. The real call refuses what is too large.
		return []byte(`{"totalTokens":1}`), nil
	}
	// A search has no text of ours, so its profile's settings put the session's key in a header.
	key := request.Header.Get("X-Consult-Session")
	if before, after, ok := bytes.Cut(body, []byte(markPrefix)); ok {
		marked, _, _ := bytes.Cut(after, []byte(" "))
		key = string(marked)
		rest := bytes.ReplaceAll(body[len(before):], []byte(sessionMark(key)), nil)
		today := "<session_context>Today is " + time.Now().Format(time.DateOnly) + ".</session_context>"
		body = append(localContext.ReplaceAll(before, []byte(today)), rest...)
	}
	s := p.sessionByKey(key)
	if s != nil {
		s.mu.RLock()
		defer s.mu.RUnlock()
	}
	if s == nil || s.active == nil {
		return nil, errors.New("the request belongs to no consultation")
	}
	// The resource is the path after the API's version.
	_, resource, _ := strings.Cut(strings.TrimLeft(request.URL.Path, "/"), "/")
	response, err := s.active.api.Generate(s.active.ctx, gemini.Request{
		Resource: resource, Header: request.Header, Body: body, Auxiliary: !isStreamed(request),
	})
	if err != nil {
		// The transport keeps the cause for the caller.
		return nil, errors.New("the request failed")
	}
	return text.CompactJSON(response)
}
