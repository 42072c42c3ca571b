package provider

import (
	"cmp"
	"encoding/json"
	"errors"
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
	transport.APIError
	labels string // the error's type, code and parameter, which are matched but not shown
}

func (e *apiError) Error() string { return e.labels + " " + e.Message }

// events yields the JSON objects of a response, and ends with an [*apiError] if the status or an object reports one.
func events(response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if response.StatusCode != http.StatusOK {
			failure := parseError(response.StatusCode, transport.ErrorBody(response))
			failure.Delay = transport.RetryAfter(response.Header.Get("Retry-After"))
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
		transport.APIError{Code: status, Message: cmp.Or(message, strings.Trim(string(body), "\" \r\n"))},
		written.Type + " " + string(written.Code) + " " + written.Param,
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
	words := spaced(e.Error())
	says := func(phrases ...string) bool { return text.Mentions(words, phrases...) }
	notFound := e.Code == http.StatusNotFound
	switch {
	case says("can only afford") && !says("afford 0"):
		return e.Fail(fault.QuotaExhausted, "the account has too little credit for "+model,
			"set max_output_tokens (GEMINI_MAX_OUTPUT_TOKENS) to less than it can afford, or add credit")
	case e.Code == http.StatusPaymentRequired,
		says("insufficient quota", "insufficient balance", "billing hard", "spending limit"):
		return e.Fail(fault.QuotaExhausted, "the account has no credit for "+model,
			"this needs billing, and no wait helps: add credit at "+p.Name+", or use another model")
	case e.Code == http.StatusRequestEntityTooLarge,
		says("context length", "context size", "context window", "prompt length", "prompt is too", "request too large"):
		return e.Fail(fault.TooLarge, "the request is too large for "+model, sendLess)
	case says("more system memory", "out of memory"):
		return e.Fail(fault.TooLarge, "there is too little memory for "+model, "send less, or use a smaller model")
	case e.Code == http.StatusTooManyRequests, strings.Contains(e.Error(), "rate_limit"):
		return e.Limited(model, e.Code == http.StatusTooManyRequests && says("per day"))
	case e.Code == http.StatusUnauthorized, says("incorrect api key", "invalid api key"),
		e.Code == http.StatusForbidden && !says("flagged", "moderation"):
		return e.Fail(fault.BadCredential, p.Name+" refused the credential",
			"check "+cmp.Or(p.KeyEnv, "the provider's key_env and headers"))
	case says("image input", "image url", "support image", "multimodal"):
		return e.Fail(fault.Rejected, model+" did not take the images",
			"leave them out, or ask a model that takes images")
	case e.Code < http.StatusBadRequest, e.Code == http.StatusMethodNotAllowed,
		says("unexpected endpoint", "v1 responses"), notFound && !says("model", "deployment", "endpoints"):
		return e.Rejected(model,
			`check the provider's address, which usually ends in /v1, and its "api": chat or responses`)
	case says("not support", "unsupported", "support tool", "choice requires", "param requires"):
		// A missing feature is a rejection, even under 404 or 500.
	case notFound, says("model not found", "model not exist", "not a valid model"):
		return e.Fail(fault.UnknownModel, model+" is unknown",
			"use a model that `gemini-consult status` lists; a local one must be downloaded first")
	case says("invalid request", "invalid prompt"):
	case p.API == "ollama" && e.Code == http.StatusInternalServerError:
		// Ollama answers 503 when it is busy, so a 500 is a lasting failure and is not retried.
	case e.Code >= http.StatusInternalServerError, e.Code == http.StatusRequestTimeout,
		says("server error", "overload"):
		return e.Overloaded(model)
	}
	return e.Rejected(model, "")
}
