package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A claudeTurn is what the scripted Claude does next: say text, or call a tool with input.
type claudeTurn struct {
	text, tool, input string
	wait              <-chan struct{} // holds the turn back, unless it is nil
}

// planFile, in a turn's input, stands for the file that Claude Code has named for the plan.
const planFile = "PLAN_FILE"

var namedPlanFile = regexp.MustCompile(`/[^\s"\\]*/plans/[\w-]+\.md`)

// messagesAPI stands in for Anthropic's Messages API, on the loopback interface.
type messagesAPI struct {
	*httptest.Server
	mu       sync.Mutex
	turns    []claudeTurn
	requests []string
}

// startMessagesAPI plays the turns in order. The last one repeats.
func startMessagesAPI(t *testing.T, turns []claudeTurn) *messagesAPI {
	api := &messagesAPI{turns: turns}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", api.answer)
	api.Server = httptest.NewServer(mux)
	t.Cleanup(api.Close)
	return api
}

func (api *messagesAPI) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct{ Tools []json.RawMessage }
	_ = json.Unmarshal(body, &request)
	turn, n := claudeTurn{text: "A title"}, 0
	if len(request.Tools) > 0 { // otherwise a chore, and no part of the conversation
		api.mu.Lock()
		api.requests = append(api.requests, string(body))
		n = len(api.requests)
		api.mu.Unlock()
		turn = api.turns[min(n, len(api.turns))-1]
	}

	if turn.wait != nil {
		select {
		case <-turn.wait:
		case <-r.Context().Done():
		}
	}
	turn.input = strings.ReplaceAll(turn.input, planFile, string(namedPlanFile.Find(body)))

	block, delta, stop := `{"type":"text","text":""}`,
		`{"type":"text_delta","text":`+testbed.JSON(turn.text)+`}`, "end_turn"
	if turn.tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, n, turn.tool)
		delta, stop = `{"type":"input_json_delta","partial_json":`+testbed.JSON(turn.input)+`}`, "tool_use"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event, fields string) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", event, event, fields)
	}
	send("message_start", fmt.Sprintf(
		`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":"stand-in","content":[],`+
			`"usage":{"input_tokens":1,"output_tokens":1}}`, n))
	send("content_block_start", `,"index":0,"content_block":`+block)
	send("content_block_delta", `,"index":0,"delta":`+delta)
	send("content_block_stop", `,"index":0`)
	send("message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}`)
	send("message_stop", "")
}

func (api *messagesAPI) seen() []string {
	api.mu.Lock()
	defer api.mu.Unlock()
	return slices.Clone(api.requests)
}
