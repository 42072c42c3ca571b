package geminicli

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// sessionHeader ties a search to its session. Other requests carry a mark in their text.
	sessionHeader = "X-Consult-Session"
	// maxRequest is above what the limits on text and images can add up to.
	maxRequest = 128 << 20
)

// A relay is the API as the CLI sees it. It passes each request to the transport
// of the chat that it belongs to. The CLI holds the relay's token, never the key.
type relay struct {
	loopback
	token      string
	markPrefix string // random, so that no file or question can hold it

	mu    sync.Mutex
	chats map[string]relayedChat
}

type relayedChat struct {
	ctx context.Context
	api http.RoundTripper
}

func newRelay() *relay {
	r := &relay{token: rand.Text(), markPrefix: "consultation-" + rand.Text() + "-", chats: map[string]relayedChat{}}
	r.handler = r
	return r
}

// mark goes in a session's prompt, and so in every request of that session. The relay takes it out.
func (r *relay) mark(id string) string { return r.markPrefix + id + " " }

// bind serves a session's requests until unbind is called or ctx ends.
func (r *relay) bind(ctx context.Context, id string, api http.RoundTripper) (unbind func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.chats[id] = relayedChat{ctx, api}
	return func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.chats, id)
	}
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("X-Goog-Api-Key")), []byte(r.token)) != 1 {
		refuse(w, "unknown token")
		return
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, maxRequest))
	if err != nil {
		return // the CLI has gone
	}
	if strings.HasSuffix(request.URL.Path, ":countTokens") {
		// The CLI asks only to estimate the size of images. The real call refuses what is too large.
		fmt.Fprint(w, `{"totalTokens":1}`)
		return
	}
	id := request.Header.Get(sessionHeader)
	if before, after, ok := bytes.Cut(body, []byte(r.markPrefix)); ok {
		marked, _, _ := bytes.Cut(after, []byte(" "))
		id = string(marked)
		body = append(withoutLocalContext(before), bytes.ReplaceAll(body[len(before):], []byte(r.mark(id)), nil)...)
	}
	r.mu.Lock()
	chat, ok := r.chats[id]
	r.mu.Unlock()
	if !ok {
		refuse(w, "the request belongs to no consultation")
		return
	}
	response, err := chat.api.RoundTrip(outgoing(chat.ctx, request, body))
	if err != nil {
		refuse(w, "the request failed") // the transport keeps the cause for the caller
		return
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	_, _ = io.Copy(w, response.Body) // the CLI may have gone
}

// outgoing keeps only the headers that say what the request is and who made it.
func outgoing(ctx context.Context, request *http.Request, body []byte) *http.Request {
	out := (&http.Request{Method: request.Method, URL: request.URL, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body))}).WithContext(ctx)
	for _, name := range []string{"Content-Type", "User-Agent", "X-Goog-Api-Client"} {
		out.Header[name] = request.Header[name]
	}
	return out
}

// withoutLocalContext keeps only the date of what the CLI puts first. The rest
// holds the room's path, which would give each process another prefix, and so defeat Google's cache.
func withoutLocalContext(start []byte) []byte {
	before, rest, opened := bytes.Cut(start, []byte("<session_context>"))
	_, after, closed := bytes.Cut(rest, []byte("</session_context>"))
	if !opened || !closed {
		return bytes.Clone(start)
	}
	return fmt.Appendf(nil, "%s<session_context>Today is %s.</session_context>%s", before, time.Now().Format(time.DateOnly), after)
}

// refuse uses a status that the CLI neither retries nor answers with another model.
func refuse(w http.ResponseWriter, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `{"error":{"code":400,"status":"INVALID_ARGUMENT","message":%q}}`, message)
}
