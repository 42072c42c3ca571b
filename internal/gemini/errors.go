package gemini

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// apiName is what messages call the API.
const apiName = "the Gemini API"

// A googleError is a failure in the form of Google's APIs.
type googleError struct {
	transport.APIError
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
func parseError(status int, body string) googleError {
	parsed := googleError{APIError: transport.APIError{Code: status, Message: strings.TrimSpace(body)}}
	for {
		var envelope struct{ Error googleError }
		// An error here means only that a field has another type, or that the message is plain text.
		_ = json.Unmarshal([]byte(strings.Trim(parsed.Message, "[] \r\n")), &envelope)
		if envelope.Error.Message == "" {
			return parsed
		}
		envelope.Error.Code = cmp.Or(envelope.Error.Code, parsed.Code)
		parsed = envelope.Error
	}
}

func (e googleError) hasReason(prefix string) bool {
	return slices.ContainsFunc(e.Details, func(d errorDetail) bool { return strings.HasPrefix(d.Reason, prefix) })
}

func (r Route) explainResponse(response *http.Response) transport.Failure {
	return r.Explain(response.StatusCode, string(transport.ErrorBody(response)), response.Header.Get("Retry-After"))
}

// Explain names the fault behind an error of the API, and says what is worth doing about it.
// The phrases are for errors that come without their status or details, as those of the CLI do.
func (r Route) Explain(status int, body, retryAfter string) transport.Failure {
	e := parseError(status, body)
	for _, detail := range e.Details {
		// Most details have no delay.
		delay, _ := time.ParseDuration(detail.RetryDelay)
		e.Delay = max(e.Delay, delay)
	}
	// Only gateways send Retry-After, so Google's own wait comes first.
	e.Delay = cmp.Or(e.Wait(), transport.RetryAfter(retryAfter))
	says := func(phrases ...string) bool { return text.Mentions(e.Message, phrases...) }
	switch {
	case e.Code == http.StatusPaymentRequired, e.hasReason("BILLING_"),
		says("spending cap", "spend cap", "prepayment credits", "limit: 0,"):
		return e.needsBilling()
	case e.Code == http.StatusTooManyRequests, says("quota will reset after"):
		return e.explainLimit()
	case e.hasReason("SERVICE_DISABLED"):
		return e.Fail(fault.BadCredential, "the API is not enabled for the credential's project",
			"enable it at the address in the message, or "+GetKeyHint)
	case e.Code == http.StatusUnauthorized, e.Code == http.StatusForbidden, e.hasReason("API_KEY_"),
		says("api key not valid", "api key expired", "default credentials"):
		return e.Fail(fault.BadCredential, "the API refused the credential",
			"check the credential from the "+r.Source+", or "+GetKeyHint)
	case e.Code == http.StatusProxyAuthRequired:
		return e.Fail(fault.Network, "the proxy wants a password",
			"put it in the proxy's address: http://USER:PASSWORD@HOST:PORT")
	case e.Code == http.StatusNotFound && r.Location != "" && r.Location != "global":
		return e.Fail(fault.UnknownModel, "Vertex AI has no such model in "+r.Location,
			"set GOOGLE_CLOUD_LOCATION=global, since many models are served only there; or check the model's name")
	case e.Code == http.StatusNotFound, says("model") && says("not found", "no longer available"):
		return e.Fail(fault.UnknownModel, "the model is unknown",
			"name a model that `gemini-consult status` lists; check GOOGLE_GEMINI_BASE_URL if it is set")
	case e.Code == http.StatusRequestEntityTooLarge,
		says("exceeds the maximum number of tokens", "payload size exceeds"):
		return e.Fail(fault.TooLarge, "the request is too large", "send less context or fewer files")
	case e.Code >= http.StatusInternalServerError, e.Code == http.StatusRequestTimeout, e.Code == 499:
		return e.Overloaded(apiName)
	case says("location is not supported", "not available in your country"):
		return e.Rejected(apiName, "Google does not offer this where the request came from; "+
			"Vertex AI, or a key with billing, is offered in more places")
	}
	return e.Rejected(apiName, "")
}

func (e googleError) needsBilling() transport.Failure {
	return e.Fail(fault.QuotaExhausted, "the key has no quota for this model",
		"this needs billing, and no wait helps: turn it on, add credit or raise the spend cap "+
			"at https://aistudio.google.com/billing; or use another model")
}

// explainLimit tells a throttle from a spent quota, and learns the limits that Google names.
func (e googleError) explainLimit() transport.Failure {
	var limits llm.Limits
	daily := text.Mentions(e.Message, "daily quota", "per day", "perday")
	for _, detail := range e.Details {
		if detail.Metadata.Limit == "0" {
			region := cmp.Or(detail.Metadata.Location, "this region")
			return e.Fail(fault.RateLimited, "the project has no quota in "+region,
				"no wait helps: ask for quota there in the Google Cloud console, or use a key of another project")
		}
		for _, violation := range detail.Violations {
			id := violation.QuotaID
			// A value that is no number leaves the limit unknown.
			calls, _ := strconv.Atoi(violation.QuotaValue.String())
			daily = daily || strings.Contains(id, "PerDay")
			limits.FreeTier = limits.FreeTier || strings.Contains(id, "FreeTier")
			switch {
			case violation.QuotaValue == "0":
				return e.needsBilling()
			case strings.Contains(id, "RequestsPerDay"):
				limits.PerDay = calls
			case strings.Contains(id, "RequestsPerMinute"):
				limits.PerMinute = calls
			}
		}
	}
	failure := e.Limited(apiName, daily)
	failure.Limits = limits
	return failure
}
