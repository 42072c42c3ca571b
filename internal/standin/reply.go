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
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Reply is what the model says, or how the API fails.
type Reply struct {
	Text    string
	Pieces  []string // more text, an event for each
	Thought string
	Calls   []Call
	Image   *gemini.Blob
	Sources []Source // grounds the answer to a search
	Cached  int      // prompt tokens reported as cached
	Finish  string   // the finish reason; "STOP" if empty

	Delay time.Duration // before the first byte
	Gap   time.Duration // between two events
	Cut   bool          // drop the connection after the text
	Error *Error
	Raw   *Raw // in place of all the rest
}

// A Call is the model's use of a tool.
type Call = gemini.Function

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
func DailyQuota() Reply { return overQuota("You exceeded your current quota.", freeLimit("Day", 20)) }

// MinuteQuota is the reply to a free key's sixth call in a minute.
func MinuteQuota(wait time.Duration) Reply {
	return overQuota(fmt.Sprintf("You exceeded your current quota. Please retry in %v.", wait),
		freeLimit("Minute", 5)+","+retryInfo(wait.Truncate(time.Second)))
}

// Throttle is the reply that asks the caller to come back after wait.
func Throttle(wait time.Duration) Reply {
	return overQuota("Resource has been exhausted.", retryInfo(wait))
}

func overQuota(message, details string) Reply {
	return Reply{Error: &Error{http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", message, []byte("[" + details + "]")}}
}

func freeLimit(period string, calls int) string {
	return fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.QuotaFailure",
		"violations":[{"quotaId":"GenerateRequestsPer%sPerProjectPerModel-FreeTier","quotaValue":"%d"}]}`,
		period, calls)
}

func retryInfo(wait time.Duration) string {
	return fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%gs"}`, wait.Seconds())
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
		_ = out.Encode(map[string]*Error{"error": r.Error})
		return
	}
	parts := r.parts()
	if request.Method != "streamGenerateContent" {
		_ = out.Encode(r.response(request, parts, true))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for last := false; !last; {
		var event []gemini.Part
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

func (r Reply) parts() []gemini.Part {
	parts := []gemini.Part{}
	if r.Thought != "" {
		parts = append(parts, gemini.Part{Text: r.Thought, Thought: true})
	}
	for piece := range slices.Chunk([]rune(r.Text), runesPerEvent) {
		parts = append(parts, gemini.Part{Text: string(piece)})
	}
	for _, piece := range r.Pieces {
		parts = append(parts, gemini.Part{Text: piece})
	}
	for _, call := range r.Calls {
		parts = append(parts, gemini.Part{FunctionCall: &call})
	}
	if r.Image != nil {
		parts = append(parts, gemini.Part{InlineData: r.Image})
	}
	return parts
}

func (r Reply) response(request *Request, parts []gemini.Part, final bool) (response gemini.Response) {
	c := gemini.Candidate{Content: gemini.Content{Role: "model", Parts: parts}}
	if final {
		c.FinishReason = cmp.Or(r.Finish, "STOP")
		output := len(r.Text+strings.Join(r.Pieces, ""))/bytesPerToken + 1
		response.Usage = gemini.Usage{Prompt: len(request.Body) / bytesPerToken, Output: output, Cached: r.Cached}
	}
	if final && r.Sources != nil {
		chunks, _ := json.Marshal(text.Each(r.Sources, func(s Source) any { return map[string]Source{"web": s} }))
		c.Grounding = map[string]json.RawMessage{"groundingChunks": chunks}
	}
	response.Candidates = []gemini.Candidate{c}
	return response
}
