// Package transport carries every call to a model's API. A [Session] paces calls, sends a failed turn again, counts
// what was spent and names the fault. Its caller sees only turns that are whole.
package transport

import (
	"net/http"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A Call is one turn of a model, which may take several requests.
type Call interface {
	Purpose() Purpose
	// Body returns the next request's body. With answerNow it tells the model to call no more tools.
	Body(answerNow bool) ([]byte, error)
	// Read consumes a response of any status, and reports text and thoughts as they arrive.
	Read(response *http.Response, on func(llm.Event)) Turn
}

// Purpose says what a call is for.
type Purpose struct {
	Model string // as the API knows it
	// Aside is a call whose text is no part of the answer, such as a search.
	Aside  bool
	Search bool
}

// MaxToolCalls is the most tool calls that are served in one chat.
const MaxToolCalls = 60

// AnswerNow is what a model is told when it may call no more tools.
const AnswerNow = "The limit on calls or time is reached. Call no more tools: answer now with what you have, " +
	"in the form that was asked for, and say what you could not check."

// A Turn is what came of one request.
type Turn struct {
	Model   string // the one that answered, if the API said
	Finish  llm.Finish
	Reason  string   // the API's word for why the turn was cut
	Tools   []string // that the model called
	Sources []llm.Source
	Usage   llm.Usage
	// Continues says that the turn goes on in another request.
	Continues bool

	Failure
}
