package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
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
	// triesWhenTold leaves it to the budget, since the API said when to come back.
	triesWhenTold = 1000
)

const (
	// LongestThrottle separates a throttle from a quota that is spent.
	LongestThrottle = 5 * time.Minute
	// spentPause is how long a spent quota is left alone if the API names no time.
	spentPause = 15 * time.Minute
	// longestPause bounds every wait that an API names. No quota takes longer than a day to refill.
	longestPause = 24 * time.Hour

	maxErrorBody = 1 << 20
)

var waitInWords = regexp.MustCompile(`(?:retry|try again|reset) (?:in|after) ((?:[\d.]+(?:h|ms|m|s))+)`)

// WaitIn returns the wait that a message names, as in "retry in 7.5s" or "reset after 1h2m3s", or zero.
func WaitIn(message string) (wait time.Duration) {
	if match := waitInWords.FindStringSubmatch(message); match != nil {
		// Text that is no duration gives zero.
		wait, _ = time.ParseDuration(match[1])
	}
	return wait
}

// RetryAfter returns the wait that a Retry-After header names in seconds or as a Unix time, or zero.
func RetryAfter(header string) time.Duration {
	seconds, _ := strconv.ParseFloat(header, 64)
	if seconds > 1e9 {
		seconds -= float64(time.Now().Unix())
	}
	return time.Duration(min(max(seconds, 0), longestPause.Seconds()) * float64(time.Second))
}

// ErrorBody returns as much of a refusal's body as can be read, since the status alone says enough.
func ErrorBody(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	return body
}

// Throttled returns f as the failure of a call that came too soon. wait is zero if the API named none.
func (f Failure) Throttled(wait time.Duration) Failure {
	if wait <= 0 {
		f.Tries = triesWhenOverloaded
		return f
	}
	f.Tries = triesWhenTold
	return f.Paused(wait)
}

// Paused returns f with the time for which no process is to call the model. wait is zero if the API named none.
func (f Failure) Paused(wait time.Duration) Failure {
	f.Wait = min(cmp.Or(wait, spentPause), longestPause)
	f.Err = f.Err.After(f.Wait)
	return f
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

// Overloaded is the failure of a server that may soon recover. wait is zero if the API named none.
func Overloaded(err error, wait time.Duration) Failure {
	const hint = "ask again later, or set fallback_model to have another model asked"
	return Failure{Err: fault.Wrap(fault.Unavailable, err, hint), Tries: triesWhenOverloaded, Wait: wait}
}
