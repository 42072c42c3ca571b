// Package transport carries every call to a model's API. A [Session] paces calls, sends a failed turn again, counts
// what was spent and names the fault. Its caller sees only turns that are whole.
package transport

import (
	"context"
	"net/http"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A Codec sends the requests and reads the responses of one turn of a model. A turn may take several requests.
type Codec interface {
	// Send makes the next request. With answerNow the request tells the model to call no more tools.
	Send(ctx context.Context, answerNow bool) (*http.Response, error)
	// Read consumes a response of any status, and reports text and thoughts as they arrive.
	Read(response *http.Response, on func(llm.Event)) Turn
}

// Purpose says what a call is for.
type Purpose struct {
	Model string // as the API knows it
	// Auxiliary says that the call's text is no part of the answer, as for a search that the CLI makes.
	Auxiliary bool
	Search    bool
}

// MaxToolCalls is the most tool calls that are served in one chat.
const MaxToolCalls = 60

// AnswerNow is what a model is told when it may call no more tools.
const AnswerNow = "The limit on calls or time is reached. Call no more tools: answer now with what you have, " +
	"in the form that was asked for, and say what you could not check."

// A Turn is the outcome of one request.
type Turn struct {
	Model   string // the one that answered, if the API said
	Finish  llm.Finish
	Reason  string   // the API's word for why the turn was cut
	Tools   []string // that the model called
	Sources []llm.Source
	Usage   llm.Usage
	// Continues says that another request is to follow at once: either the turn goes on in that request, or this
	// request failed and the next will differ from it.
	Continues bool

	Failure
}

// FailEmpty marks a turn that gave no answer. finish is [llm.Blocked] if a filter or the model refused, [llm.Cut] if
// the output tokens ran out, and otherwise "". Only the last kind is retried. reason is in the API's own words.
func (t *Turn) FailEmpty(finish llm.Finish, model, reason string) {
	var message, hint string
	switch finish {
	case llm.Blocked:
		message = "'s answer was blocked or refused: "
		hint = "ask in other words, leave out what may have set a filter off, or ask another model"
	case llm.Cut:
		message = " used up its output tokens before it gave an answer: "
		hint = "raise or unset max_output_tokens, ask with less thinking, or give a local model a larger context"
	default:
		message, hint = "'s answer was empty or malformed: ", "ask again, in other words or with another model"
		t.Tries = triesWhenGarbled
	}
	t.Finish, t.Err = finish, fault.New(fault.EmptyResponse, llm.Name(model)+message+reason, hint)
}
