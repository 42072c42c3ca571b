package gemini

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// An APIError is a failure in the form of Google's APIs.
type APIError struct {
	Code    int
	Message string
	Details []errorDetail
}

// An errorDetail is any of google.rpc's ErrorInfo, QuotaFailure and RetryInfo.
type errorDetail struct {
	Reason   string
	Metadata struct {
		Limit    string `json:"quota_limit_value"`
		Location string `json:"quota_location"`
	}
	Violations []struct {
		QuotaID    string
		QuotaValue json.Number
	}
	RetryDelay string
}

// parseError reads an error's body, however deeply a gateway or the CLI has
// wrapped it. A body that is no such error becomes the message.
func parseError(status int, body string) APIError {
	parsed := APIError{Code: status, Message: strings.TrimSpace(body)}
	for {
		var envelope struct{ Error APIError }
		// An error here means only that a field has another type, or that the message is plain text.
		_ = json.Unmarshal([]byte(strings.Trim(parsed.Message, "[] \r\n")), &envelope)
		if envelope.Error.Message == "" {
			return parsed
		}
		envelope.Error.Code = cmp.Or(envelope.Error.Code, parsed.Code)
		parsed = envelope.Error
	}
}

func (e APIError) Error() string { return cmp.Or(e.Message, http.StatusText(e.Code)) }

func (e APIError) hasReason(prefix string) bool {
	return slices.ContainsFunc(e.Details, func(d errorDetail) bool { return strings.HasPrefix(d.Reason, prefix) })
}

// wait returns the longest wait that the error names. Its message has the fraction of a second that RetryInfo drops.
func (e APIError) wait() time.Duration {
	longest := transport.WaitIn(e.Message)
	for _, detail := range e.Details {
		// Most details have no delay.
		delay, _ := time.ParseDuration(detail.RetryDelay)
		longest = max(longest, delay)
	}
	return longest
}

func (r Route) explainResponse(response *http.Response) transport.Failure {
	return r.Explain(response.StatusCode, string(transport.ErrorBody(response)), response.Header.Get("Retry-After"))
}

// Explain names the fault behind an error of the API, and says what is worth doing about it.
// The phrases are for errors that come without their status or details, as those of the CLI do.
func (r Route) Explain(status int, body, retryAfter string) transport.Failure {
	e := parseError(status, body)
	// Only gateways send Retry-After.
	wait := cmp.Or(e.wait(), transport.RetryAfter(retryAfter))
	says := func(phrases ...string) bool { return text.Mentions(e.Message, phrases...) }
	switch {
	case e.Code == http.StatusPaymentRequired, e.hasReason("BILLING_"),
		says("spending cap", "spend cap", "prepayment credits", "limit: 0,"):
		return e.needsBilling()
	case e.Code == http.StatusTooManyRequests, says("quota will reset after"):
		return e.explainLimit(wait)
	case e.hasReason("SERVICE_DISABLED"):
		return e.failure(fault.BadCredential, "the API is not enabled for the credential's project",
			"enable it at the address in the message, or "+GetKeyHint)
	case e.Code == http.StatusUnauthorized, e.Code == http.StatusForbidden, e.hasReason("API_KEY_"),
		says("api key not valid", "api key expired", "default credentials"):
		return e.failure(fault.BadCredential, "the API refused the credential",
			"check the credential from the "+r.Source+", or "+GetKeyHint)
	case e.Code == http.StatusProxyAuthRequired:
		return e.failure(fault.Network, "the proxy wants a password",
			"put it in the proxy's address: http://USER:PASSWORD@HOST:PORT")
	case e.Code == http.StatusNotFound && r.Location != "" && r.Location != "global":
		return e.failure(fault.UnknownModel, "Vertex AI has no such model in "+r.Location,
			"set GOOGLE_CLOUD_LOCATION=global, since many models are served only there; or check the model's name")
	case e.Code == http.StatusNotFound, says("model") && says("not found", "no longer available"):
		return e.failure(fault.UnknownModel, "the model is unknown",
			"name a model that `gemini-consult status` lists; check GOOGLE_GEMINI_BASE_URL if it is set")
	case e.Code == http.StatusRequestEntityTooLarge,
		says("exceeds the maximum number of tokens", "payload size exceeds"):
		return e.failure(fault.TooLarge, "the request is too large", "send less context or fewer files")
	case e.Code >= http.StatusInternalServerError, e.Code == http.StatusRequestTimeout, e.Code == 499:
		return transport.Overloaded(fmt.Errorf("the Gemini API is unavailable: %w", e), wait)
	}
	hint := "change what its message names, or try another model"
	if says("location is not supported", "not available in your country") {
		hint = "Google does not offer this where the request came from; " +
			"Vertex AI, or a key with billing, is offered in more places"
	}
	return e.failure(fault.Rejected, fmt.Sprintf("the Gemini API rejected the request (%d)", e.Code), hint)
}

func (e APIError) failure(kind fault.Kind, summary, hint string) transport.Failure {
	return transport.Failure{Err: fault.Wrap(kind, fmt.Errorf("%s: %w", summary, e), hint)}
}

func (e APIError) needsBilling() transport.Failure {
	return e.failure(fault.QuotaExhausted, "the key has no quota for this model",
		"this needs billing, and no wait helps: turn it on, add credit or raise the spend cap "+
			"at https://aistudio.google.com/billing; or use another model")
}

// explainLimit tells a throttle from a spent quota, and learns the limits that Google names.
func (e APIError) explainLimit(wait time.Duration) transport.Failure {
	failure := e.failure(fault.RateLimited, "Google is throttling requests",
		"ask again shortly; a longer timeout waits it out, and billing raises the limit")
	spent := wait > transport.LongestThrottle || text.Mentions(e.Message, "daily quota", "per day", "perday")
	for _, detail := range e.Details {
		if detail.Metadata.Limit == "0" {
			region := cmp.Or(detail.Metadata.Location, "this region")
			return e.failure(fault.RateLimited, "the project has no quota in "+region,
				"no wait helps: ask for quota there in the Google Cloud console, or use a key of another project")
		}
		for _, violation := range detail.Violations {
			id := violation.QuotaID
			// A value that is no number leaves the limit unknown.
			calls, _ := strconv.Atoi(violation.QuotaValue.String())
			spent = spent || strings.Contains(id, "PerDay")
			failure.FreeTier = failure.FreeTier || strings.Contains(id, "FreeTier")
			switch {
			case violation.QuotaValue == "0":
				return e.needsBilling()
			case strings.Contains(id, "RequestsPerDay"):
				failure.PerDay = calls
			case strings.Contains(id, "RequestsPerMinute"):
				failure.PerMinute = calls
			}
		}
	}
	if spent {
		failure.Err = e.failure(fault.QuotaExhausted, "the quota is spent",
			"use another model, set fallback_model, or turn on billing in Google AI Studio").Err
		return failure.Paused(wait)
	}
	return failure.Throttled(wait)
}
