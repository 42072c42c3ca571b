package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A Reply is what the model says, or how the API fails.
type Reply struct {
	Text    string
	Pieces  []string // more text, an event for each
	Thought string
	Calls   []Call
	Image   *Blob
	Sources []Source // grounds the answer to a search
	Cached  int      // prompt tokens reported as cached
	Finish  string   // the finish reason; "STOP" if empty

	Delay time.Duration // before the first byte
	Gap   time.Duration // between two events
	Cut   bool          // drop the connection after the text
	Error *Error
	Raw   *Raw // in place of all the rest
}

// Raw is a response that is sent as it is.
type Raw struct {
	Status            int
	ContentType, Body string
}

// A Source is a page that a search found.
type Source struct {
	Title string `json:"title"`
	URI   string `json:"uri"`
}

// An Error is a failure in the form of Google's APIs.
type Error struct {
	Code    int             `json:"code"`
	Status  string          `json:"status"`
	Message string          `json:"message"`
	Details json.RawMessage `json:"details,omitempty"`
}

// Fail is a reply with an HTTP error status.
func Fail(code int, status, message string) Reply {
	return Reply{Error: &Error{Code: code, Status: status, Message: message}}
}

// DailyQuota is the reply once a model's requests for the day are spent.
func DailyQuota() Reply {
	reply := Fail(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "You exceeded your current quota.")
	reply.Error.Details = json.RawMessage(`[{"@type":"type.googleapis.com/google.rpc.QuotaFailure",
		"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel-FreeTier","quotaValue":"20"}]}]`)
	return reply
}

// MinuteQuota is the reply to a free key's sixth call in a minute.
func MinuteQuota(wait time.Duration) Reply {
	reply := Fail(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED",
		fmt.Sprintf("You exceeded your current quota. Please retry in %v.", wait))
	reply.Error.Details = fmt.Appendf(nil, `[{"@type":"type.googleapis.com/google.rpc.QuotaFailure",
		"violations":[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel-FreeTier","quotaValue":"5"}]},
		{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%ds"}]`, wait/time.Second)
	return reply
}

// Throttle is the reply that asks the caller to come back after wait.
func Throttle(wait time.Duration) Reply {
	reply := Fail(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "Resource has been exhausted.")
	reply.Error.Details = fmt.Appendf(nil, `[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%gs"}]`,
		wait.Seconds())
	return reply
}

type response struct {
	Candidates []candidate `json:"candidates"`
	Usage      *usage      `json:"usageMetadata,omitempty"`
}

type candidate struct {
	Content   Content   `json:"content"`
	Finish    string    `json:"finishReason,omitempty"`
	Grounding grounding `json:"groundingMetadata,omitzero"`
}

type grounding struct {
	Chunks []groundingChunk `json:"groundingChunks"`
}

type groundingChunk struct {
	Web Source `json:"web"`
}

type usage struct {
	Prompt int `json:"promptTokenCount"`
	Output int `json:"candidatesTokenCount"`
	Cached int `json:"cachedContentTokenCount,omitempty"`
}

const (
	bytesPerToken = 4
	runesPerEvent = 4096
)

func (r Reply) write(ctx context.Context, w http.ResponseWriter, request *Request) {
	if r.Raw != nil {
		w.Header().Set("Content-Type", r.Raw.ContentType)
		w.WriteHeader(r.Raw.Status)
		fmt.Fprint(w, r.Raw.Body)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	if r.Error != nil {
		w.WriteHeader(r.Error.Code)
		_ = out.Encode(struct {
			Error *Error `json:"error"`
		}{r.Error})
		return
	}
	parts := r.parts()
	if request.Method != "streamGenerateContent" {
		_ = out.Encode(r.response(request, parts, true))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for last := false; !last; {
		var event []Part
		event, parts = parts[:min(1, len(parts))], parts[min(1, len(parts)):]
		last = len(parts) == 0
		fmt.Fprint(w, "data: ")
		_ = out.Encode(r.response(request, event, last && !r.Cut))
		fmt.Fprint(w, "\n")
		if r.Gap > 0 && !last && (http.NewResponseController(w).Flush() != nil || llm.Sleep(ctx, r.Gap) != nil) {
			return
		}
	}
	if r.Cut {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func (r Reply) parts() []Part {
	parts := []Part{}
	if r.Thought != "" {
		parts = append(parts, Part{Text: r.Thought, Thought: true})
	}
	for piece := range slices.Chunk([]rune(r.Text), runesPerEvent) {
		parts = append(parts, Part{Text: string(piece)})
	}
	for _, piece := range r.Pieces {
		parts = append(parts, Part{Text: piece})
	}
	for _, call := range r.Calls {
		parts = append(parts, Part{FunctionCall: &call})
	}
	if r.Image != nil {
		parts = append(parts, Part{InlineData: r.Image})
	}
	return parts
}

func (r Reply) response(request *Request, parts []Part, final bool) response {
	c := candidate{Content: Content{Role: "model", Parts: parts}}
	if !final {
		return response{Candidates: []candidate{c}}
	}
	c.Finish = cmp.Or(r.Finish, "STOP")
	for _, source := range r.Sources {
		c.Grounding.Chunks = append(c.Grounding.Chunks, groundingChunk{source})
	}
	return response{
		Candidates: []candidate{c},
		Usage: &usage{
			Prompt: len(request.Body) / bytesPerToken, Output: len(r.Text+strings.Join(r.Pieces, ""))/bytesPerToken + 1,
			Cached: r.Cached,
		},
	}
}
