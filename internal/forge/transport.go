package forge

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxTries       = 4
	maxWait        = 2 * time.Minute
	requestTimeout = 5 * time.Minute // waits included
)

// retryTransport waits out rate limits, and repeats after a server error whatever is
// safe to repeat. It adds the token itself, so that no redirect can carry the token off the site.
type retryTransport struct{ site Site }

func (t retryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	for try := 1; ; try++ {
		attempt := req.Clone(req.Context())
		attempt.Header.Set("User-Agent", "gemini-consult")
		attempt.Header.Set("Content-Type", "application/json")
		attempt.Header.Set("Accept", "application/vnd.github.v3+json")
		attempt.Header.Set("X-Github-Api-Version", "2022-11-28")
		if t.site.token != "" && t.site.holds(req.URL.String()) {
			attempt.Header.Set("Authorization", "Bearer "+t.site.token)
		}
		if req.GetBody != nil {
			attempt.Body, _ = req.GetBody() // The body is a buffer, so this cannot fail.
		}
		resp, err := http.DefaultTransport.RoundTrip(attempt)
		if err != nil {
			return nil, err
		}
		markSecondaryLimit(resp)
		wait, again := pause(resp, try)
		if !again || try == maxTries || wait > maxWait {
			return resp, nil
		}
		resp.Body.Close()
		select {
		case <-time.After(wait):
		case <-req.Context().Done():
			return nil, context.Cause(req.Context())
		}
	}
}

// markSecondaryLimit gives a wait to a 403 that only its message shows to be a rate limit.
func markSecondaryLimit(resp *http.Response) {
	if resp.StatusCode != http.StatusForbidden || rateLimited(resp) {
		return
	}
	message, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // The caller gets what could be read.
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(message))
	if text.Mentions(string(message), "rate limit", "abuse detection") {
		resp.Header.Set("Retry-After", "60")
	}
}

func rateLimited(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusForbidden &&
		(resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-Ratelimit-Remaining") == "0")
}

// pause says whether to try again, and after how long.
func pause(resp *http.Response, try int) (time.Duration, bool) {
	if !rateLimited(resp) {
		// A POST that failed may have been carried out all the same.
		again := resp.StatusCode >= 500 && resp.Request.Method != http.MethodPost
		return time.Duration(try) * 250 * time.Millisecond, again
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64)
	if err == nil && resp.Header.Get("X-Ratelimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), 0) + time.Second, true
	}
	return time.Minute, true // GitHub's advice when it names no time
}
