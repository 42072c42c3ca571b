package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// A Reply is what the model says, or how the API fails.
type Reply struct {
	Text    string
	Pieces  []string // text after Text; each piece is one event
	Thought string
	Calls   []Call
	Image   *gemini.Blob
	Sources []llm.Source // the pages that a search found
	Cached  int          // prompt tokens reported as cached
	Finish  string       // the finish reason; "STOP" if empty

	Delay time.Duration // before the first byte
	Gap   time.Duration // between two events
	Cut   bool          // drop the connection after the text
	Raw   *Raw          // is sent in place of a generated response
}

// A Call is the model's use of a tool.
type Call = gemini.Function

// Raw is a response that is sent as it is.
type Raw struct {
	Status            int
	ContentType, Body string
}

// JSON is a reply with the given HTTP status and body.
func JSON(code int, body string) Reply { return Reply{Raw: &Raw{code, "application/json", body}} }

// Fail is an error in the form of Google's APIs. Each detail is a JSON object.
func Fail(code int, status, message string, details ...string) Reply {
	quoted, _ := json.Marshal(message) // A string always encodes.
	return JSON(code, fmt.Sprintf(`{"error":{"code":%d,"status":%q,"message":%s,"details":[%s]}}`,
		code, status, quoted, strings.Join(details, ",")))
}

// DailyQuota is the reply once a model's requests for the day are spent.
func DailyQuota() Reply {
	return Fail(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "You exceeded your current quota.",
		`{"@type":"type.googleapis.com/google.rpc.QuotaFailure",`+
			`"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel-FreeTier","quotaValue":"20"}]}`)
}

const bytesPerToken = 4

func (r Reply) write(ctx context.Context, w http.ResponseWriter, request *Request) {
	if r.Raw != nil {
		w.Header().Set("Content-Type", r.Raw.ContentType)
		w.WriteHeader(r.Raw.Status)
		fmt.Fprint(w, r.Raw.Body)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	parts := r.parts()
	if request.Method != "streamGenerateContent" {
		_ = out.Encode(r.response(request, parts, true))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range max(1, len(parts)) { // A reply with no parts is one empty event.
		event, last := parts[i:min(i+1, len(parts))], i+1 >= len(parts)
		fmt.Fprint(w, "data: ")
		_ = out.Encode(r.response(request, event, last && !r.Cut))
		fmt.Fprint(w, "\n")
		if http.NewResponseController(w).Flush() != nil || !last && llm.Sleep(ctx, r.Gap) != nil {
			return
		}
	}
	if r.Cut {
		panic(http.ErrAbortHandler)
	}
}

func (r Reply) parts() []gemini.Part {
	parts := []gemini.Part{}
	if r.Thought != "" {
		parts = append(parts, gemini.Part{Text: r.Thought, Thought: true})
	}
	for _, piece := range append([]string{r.Text}, r.Pieces...) {
		if piece != "" {
			parts = append(parts, gemini.Part{Text: piece})
		}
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
		var chunks []string
		for _, source := range r.Sources {
			chunks = append(chunks, fmt.Sprintf(`{"web":{"title":%q,"uri":%q}}`, source.Title, source.URL))
		}
		c.Grounding = map[string]json.RawMessage{"groundingChunks": []byte("[" + strings.Join(chunks, ",") + "]")}
	}
	response.Candidates = []gemini.Candidate{c}
	return response
}
