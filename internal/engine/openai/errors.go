package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// An apiError is a provider's failure.
type apiError struct {
	status  int
	code    string // its type and code, which are words for programs
	message string
}

// parseError reads an error that is an object, a string, or either of them under "error". In a
// stream, whose status is 200, the code stands for the status.
func parseError(status int, body []byte) apiError {
	var written struct {
		Error, Code   json.RawMessage
		Type, Message string
		Metadata      struct{ Raw string } // OpenRouter's, from the provider behind it
	}
	_ = json.Unmarshal(body, &written) // a field of another type is left out
	if written.Error != nil && written.Message == "" {
		return parseError(status, written.Error)
	}
	if status == http.StatusOK {
		code, _ := strconv.Atoi(string(written.Code))
		status = cmp.Or(code, http.StatusInternalServerError)
	}
	message := strings.TrimSuffix(written.Message+": "+written.Metadata.Raw, ": ")
	return apiError{status, written.Type + " " + string(written.Code), cmp.Or(message, strings.Trim(string(body), "\" \r\n"), http.StatusText(status))}
}

// noTools are the words in which Ollama, OpenRouter, vLLM and llama.cpp say that a model has no tools.
func noTools() []string {
	return []string{"support tools", "support tool use", "support function calling", "tool choice requires", "tools param requires"}
}

// explain names the fault, and says what is worth doing about it.
func (c *call) explain(e apiError, header http.Header) transport.Failure {
	provider, model := c.engine.provider, c.spec.Model
	wait := cmp.Or(transport.RetryAfter(header.Get("Retry-After")), transport.WaitIn(e.message))
	says := func(phrases ...string) bool { return text.Mentions(e.code+" "+e.message, phrases...) }
	failure := func(kind fault.Kind, summary, hint string) transport.Failure {
		return transport.Failure{Err: fault.New(kind, summary+": "+e.message, hint)}
	}
	rejected := fmt.Sprintf("%s rejected the request (%d)", model, e.status)
	switch {
	case e.status == http.StatusPaymentRequired, says("insufficient_quota", "billing_hard_limit", "spending limit"):
		return failure(fault.QuotaExhausted, "the account has no credit for "+model, "this needs billing, and no wait helps: add credit at "+provider.Name+", or use another model")
	case e.status == http.StatusRequestEntityTooLarge,
		says("context_length_exceeded", "exceed_context_size", "maximum context length", "maximum prompt length", "prompt is too long", "request too large"):
		return failure(fault.TooLarge, "the request is too large for "+model, "send less context or fewer files, or use a model with a larger context")
	case e.status == http.StatusTooManyRequests && (wait > transport.LongestThrottle || says("per day", "per-day")):
		spent := failure(fault.QuotaExhausted, "the quota of "+model+" is spent", "use another model, set fallback_model, or wait")
		return transport.Spent(spent.Err, wait)
	case e.status == http.StatusTooManyRequests, says("rate_limit"):
		throttled := failure(fault.RateLimited, provider.Name+" is throttling requests for "+model, "ask again shortly; a longer timeout waits it out")
		return transport.Throttled(throttled.Err, wait)
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden && !says("flagged", "moderation"), says("incorrect api key"):
		return failure(fault.BadCredential, provider.Name+" refused the credential", "check the key in "+cmp.Or(provider.KeyEnv, "the variable that the provider's key_env names"))
	// Servers say the next two with any status, 404 and 500 among them.
	case c.hasImages && says("image input", "image_url", "support image", "multimodal"):
		return failure(fault.Rejected, model+" did not take the images", "leave them out, or ask a model that takes images")
	case says(noTools()...):
		return failure(fault.Rejected, rejected, "set explore to false, or try another model")
	case e.status == http.StatusNotFound, says("model_not_found", "not a valid model", "model not exist", "model not found"):
		return failure(fault.UnknownModel, model+" is unknown", "use a model that `gemini-consult status` lists, and check that the provider's address ends in /v1")
	case e.status >= http.StatusInternalServerError, e.status == http.StatusRequestTimeout:
		down := failure(fault.Unavailable, model+" is unavailable", "ask again later, or set fallback_model to have another model asked")
		down.Tries, down.Wait = transport.TriesWhenOverloaded, wait
		return down
	}
	return failure(fault.Rejected, rejected, "change what its message names, or try another model")
}
