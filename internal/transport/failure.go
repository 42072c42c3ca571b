package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A Failure is a fault and what to do about it. The zero value means success.
type Failure struct {
	Err *fault.Error
	// Tries is how many tries in all are worth making.
	Tries int
	// Wait is how long the API asked us to stay away. After a 429 response, it holds for every process.
	Wait time.Duration
	llm.Limits
}

// How many tries each sort of failure is worth.
const (
	triesWhenOverloaded = 5
	triesWhenGarbled    = 4 // the model's turn was empty or malformed
	// triesWhenTold is for a failure after which the API said when to retry. Only the budget ends those retries.
	triesWhenTold = 1000
)

const (
	// longestThrottle separates a throttle from a quota that is spent.
	longestThrottle = 5 * time.Minute
	// spentPause is how long a spent quota is left alone if the API names no time.
	spentPause = 15 * time.Minute
	// longestPause bounds every wait that an API names. No quota takes longer than a day to refill.
	longestPause = 24 * time.Hour

	maxErrorBody = 1 << 20
)

// An APIError is a failure that a model's API has reported. Its methods turn it into a [Failure], and start the message
// with a summary or with api, which is what the user calls the API or its model.
type APIError struct {
	Code    int // the HTTP status
	Message string
	Delay   time.Duration // the wait that a header or a field names
}

func (e APIError) Error() string { return cmp.Or(e.Message, http.StatusText(e.Code)) }

var waitInWords = regexp.MustCompile(`(?:retry|try again|reset) (?:in|after) ((?:[\d.]+(?:h|ms|m|s))+)`)

// Wait returns Delay or the wait that the message names, as in "retry in 7.5s", whichever is longer.
// The message has the fraction of a second that a header or a field may drop.
func (e APIError) Wait() (wait time.Duration) {
	if match := waitInWords.FindStringSubmatch(e.Message); match != nil {
		// Text that is no duration gives zero.
		wait, _ = time.ParseDuration(match[1])
	}
	return max(wait, e.Delay)
}

// Fail returns a failure that is not retried.
func (e APIError) Fail(kind fault.Kind, summary, hint string) Failure {
	return Failure{Err: fault.Wrap(kind, fmt.Errorf("%s: %w", summary, e), hint)}
}

// Rejected returns the failure of a request that the API does not accept. hint may be "".
func (e APIError) Rejected(api, hint string) Failure {
	return e.Fail(fault.Rejected, fmt.Sprintf("%s rejected the request (%d)", api, e.Code),
		cmp.Or(hint, "change what its message names, or try another model"))
}

// Limited returns the failure of a call that passed a limit. The quota is spent if the limit is daily or the wait is
// long. Otherwise the call only came too soon, and is retried.
func (e APIError) Limited(api string, daily bool) Failure {
	wait := e.Wait()
	f := e.Fail(fault.RateLimited, api+" is throttling requests",
		"ask again shortly; a longer timeout waits it out, and billing raises the limit")
	switch {
	case daily || wait > longestThrottle:
		f = e.Fail(fault.QuotaExhausted, api+"'s quota is spent",
			"use another model, set fallback_model, turn on billing, or wait")
		f.Wait = min(cmp.Or(wait, spentPause), longestPause)
	case wait > 0:
		f.Tries, f.Wait = triesWhenTold, wait
	default:
		f.Tries = triesWhenOverloaded
	}
	f.Err = f.Err.After(f.Wait)
	return f
}

// Overloaded returns the failure of a server that may soon recover.
func (e APIError) Overloaded(api string) Failure {
	f := e.Fail(fault.Unavailable, api+" is unavailable",
		"ask again later, or set fallback_model to have another model asked")
	f.Tries, f.Wait = triesWhenOverloaded, e.Wait()
	return f
}

// RetryAfter returns the wait that a Retry-After header names in seconds or as a Unix time, or zero.
func RetryAfter(header string) time.Duration {
	seconds, _ := strconv.ParseFloat(header, 64)
	if seconds > 1e9 {
		seconds -= float64(time.Now().Unix())
	}
	return time.Duration(min(max(seconds, 0), longestPause.Seconds()) * float64(time.Second))
}

// ErrorBody returns as much of an error's body as can be read. It ignores a failure to read, because the response's
// status is enough to explain the error.
func ErrorBody(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	return body
}

// Unreached is the failure of a request that got no whole response. An err that is already a fault is not retried.
func Unreached(err error) Failure {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return Failure{Err: known}
	}
	hint, tries := "check the network, the proxy variables and the API's address, such as GOOGLE_GEMINI_BASE_URL", 3
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		hint = "if your company inspects TLS, set NODE_EXTRA_CA_CERTS to a readable PEM file with its certificate"
		tries = 0
	}
	return Failure{Err: fault.New(fault.Network, "the connection to the API failed: "+err.Error(), hint), Tries: tries}
}
