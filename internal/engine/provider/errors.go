package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const sendLess = "send less or fewer files, set explore to false, or use a model or a server with a larger context"

// An apiError is a failure that a server has reported.
type apiError struct {
	status     int
	code       string // its type, its code and the parameter at fault, which are words for programs
	message    string
	retryAfter string
}

func (e *apiError) Error() string { return e.code + " " + e.message }

// events yields the JSON objects of a response, and ends with an [*apiError] if the status or an object reports one.
func events(response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if response.StatusCode != http.StatusOK {
			failure := parseError(response.StatusCode, transport.ErrorBody(response))
			failure.retryAfter = response.Header.Get("Retry-After")
			yield(nil, failure)
			return
		}
		// An error in place of the first event is about the request, and a later one about the server.
		status := http.StatusBadRequest
		for event, err := range transport.Objects(response.Body) {
			if written := errorIn(event); written != nil {
				err = parseError(status, written)
			}
			if !yield(event, err) || err != nil {
				return
			}
			status = http.StatusInternalServerError
		}
	}
}

// errorIn returns the error that an event is or holds, or nil.
func errorIn(event json.RawMessage) []byte {
	type holder struct{ Error *json.RawMessage }
	found := decode[struct {
		holder
		Type     string
		Response holder
		Choices  [1]holder
	}](event)
	if found.Type == "error" {
		return event
	}
	return orZero(cmp.Or(found.Error, found.Response.Error, found.Choices[0].Error))
}

// parseError reads an error that is an object, a string, or either of them under "error". A code that is an HTTP
// status stands for the status, because a stream has begun with 200 and a gateway may report another server's error.
func parseError(status int, body []byte) *apiError {
	written := decode[struct {
		Error, Code          json.RawMessage
		Type, Param, Message string
		Metadata             struct{ Raw string } // OpenRouter's, from the provider behind it
	}](body)
	if written.Error != nil && written.Message == "" {
		return parseError(status, written.Error)
	}
	if code, _ := strconv.Atoi(string(written.Code)); code >= 400 && code < 600 {
		status = code
	}
	message := strings.TrimSuffix(written.Message+": "+written.Metadata.Raw, ": ")
	return &apiError{
		status: status, code: written.Type + " " + string(written.Code) + " " + written.Param,
		message: cmp.Or(message, strings.Trim(string(body), "\" \r\n"), http.StatusText(status)),
	}
}

var separators = regexp.MustCompile(`[^a-z0-9]+`)

// spaced returns the words of s in lower case, with one space around each. One phrase then matches both a code such
// as "context_length_exceeded" and a sentence, and a phrase with spaces at its ends matches only a whole word.
func spaced(s string) string { return separators.ReplaceAllString(" "+strings.ToLower(s)+" ", " ") }

// explain names the fault behind an error from events, and says whether to try again.
//
// Servers disagree about statuses, and give 200 or 500 for a request that can never succeed. So what an error says is
// tested before its status, and only an overloaded or throttling server is tried again.
func (p Provider) explain(err error, model string) transport.Failure {
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		return transport.Unreached(err)
	}
	wait := cmp.Or(transport.RetryAfter(e.retryAfter), transport.WaitIn(e.message))
	words := spaced(e.Error())
	says := func(phrases ...string) bool { return text.Mentions(words, phrases...) }
	failure := func(kind fault.Kind, summary, hint string) transport.Failure {
		return transport.Failure{Err: fault.New(kind, summary+": "+e.message, hint)}
	}
	rejected := func(hint string) transport.Failure {
		return failure(fault.Rejected, fmt.Sprintf("%s rejected the request (%d)", model, e.status), hint)
	}
	throttled, notFound := e.status == http.StatusTooManyRequests, e.status == http.StatusNotFound
	switch {
	case says("can only afford") && !says("afford 0"):
		return failure(fault.QuotaExhausted, "the account has too little credit for "+model,
			"set max_output_tokens (GEMINI_MAX_OUTPUT_TOKENS) to less than it can afford, or add credit")
	case e.status == http.StatusPaymentRequired,
		says("insufficient quota", "insufficient balance", "billing hard", "spending limit"):
		return failure(fault.QuotaExhausted, "the account has no credit for "+model,
			"this needs billing, and no wait helps: add credit at "+p.Name+", or use another model")
	case e.status == http.StatusRequestEntityTooLarge,
		says("context length", "context size", "context window", "prompt length", "prompt is too", "request too large"):
		return failure(fault.TooLarge, "the request is too large for "+model, sendLess)
	case says("more system memory", "out of memory"):
		return failure(fault.TooLarge, "there is too little memory for "+model, "send less, or use a smaller model")
	case throttled && (wait > transport.LongestThrottle || says("per day")):
		return failure(fault.QuotaExhausted, "the quota of "+model+" is spent",
			"use another model, set fallback_model, or wait").Paused(wait)
	case throttled, strings.Contains(e.Error(), "rate_limit"):
		return failure(fault.RateLimited, p.Name+" is throttling requests for "+model,
			"ask again shortly; a longer timeout waits it out").Throttled(wait)
	case e.status == http.StatusUnauthorized, says("incorrect api key", "invalid api key"),
		e.status == http.StatusForbidden && !says("flagged", "moderation"):
		return failure(fault.BadCredential, p.Name+" refused the credential",
			"check "+cmp.Or(p.KeyEnv, "the provider's key_env and headers"))
	case says("image input", "image url", "support image", "multimodal"):
		return failure(fault.Rejected, model+" did not take the images",
			"leave them out, or ask a model that takes images")
	case e.status < http.StatusBadRequest, e.status == http.StatusMethodNotAllowed,
		says("unexpected endpoint", "v1 responses"), notFound && !says("model", "deployment", "endpoints"):
		return rejected(`check the provider's address, which usually ends in /v1, and its "api": chat or responses`)
	case says("not support", "unsupported", "support tool", "choice requires", "param requires"):
		// A missing feature is a rejection, even under 404 or 500.
	case notFound, says("model not found", "model not exist", "not a valid model"):
		return failure(fault.UnknownModel, model+" is unknown",
			"use a model that `gemini-consult status` lists; a local one must be downloaded first")
	case says("invalid request", "invalid prompt"):
	case p.API == "ollama" && e.status == http.StatusInternalServerError:
		// Ollama answers 503 when it is busy, so its 500 does not pass by waiting.
	case e.status >= http.StatusInternalServerError, e.status == http.StatusRequestTimeout,
		says("server error", "overload"):
		return transport.Overloaded(errors.New(model+" is unavailable: "+e.message), wait)
	}
	return rejected("change what its message names, or try another model")
}
