package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const (
	maxTries       = 4
	maxWait        = 2 * time.Minute
	requestTimeout = time.Minute
)

// repo returns a path below the repository's.
func (p *pullRequest) repo(format string, args ...any) string {
	return "repos/" + p.repository + fmt.Sprintf(format, args...)
}

// pull returns a path below the pull request's.
func (p *pullRequest) pull(format string, args ...any) string {
	return p.repo("/pulls/%d", p.number) + fmt.Sprintf(format, args...)
}

// get decodes what is at path into result.
func (p *pullRequest) get(ctx context.Context, path string, result any) error {
	return p.call(ctx, http.MethodGet, path, nil, result)
}

// call sends body as JSON, and decodes the response into result. Either may be nil.
func (p *pullRequest) call(ctx context.Context, method, path string, body, result any) error {
	_, err := p.do(ctx, method, path, body, result)
	return err
}

// do works like call, and also returns the response's header. address is a path below apiURL, or a whole URL.
//
// A request that meets a rate limit is retried when the limit ends. A request that meets a server error is retried
// too, unless it is a POST, because the server may have carried it out.
func (p *pullRequest) do(ctx context.Context, method, address string, body, result any) (http.Header, error) {
	if !strings.Contains(address, "://") {
		address = p.apiURL + "/" + address
	}
	for try := 1; ; try++ {
		response, err := p.send(ctx, method, address, body)
		if err != nil {
			return nil, err
		}
		if response.StatusCode < http.StatusMultipleChoices {
			defer response.Body.Close()
			if result != nil {
				err = json.NewDecoder(response.Body).Decode(result)
			}
			return response.Header, err
		}
		refused := readRefusal(response)
		wait := refused.wait
		if refused.status >= http.StatusInternalServerError && method != http.MethodPost {
			wait = time.Duration(try) * 250 * time.Millisecond
		}
		if wait == 0 || wait > maxWait || try == maxTries {
			return nil, fmt.Errorf("%s %s: %w", method, response.Request.URL.Redacted(), refused)
		}
		if err := llm.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func (s Site) send(ctx context.Context, method, address string, body any) (*http.Response, error) {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, &encoded)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"User-Agent": {"gemini-consult"}, "Content-Type": {"application/json"},
		"Accept": {"application/vnd.github.v3+json"}, "X-Github-Api-Version": {"2022-11-28"},
	}
	client := http.Client{Transport: s, Timeout: requestTimeout}
	return client.Do(request)
}

// RoundTrip implements http.RoundTripper. It adds the token only to requests for the site itself, so that no redirect
// can carry the token to another host or port.
func (s Site) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.token != "" && s.holds(request.URL.String()) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// A refusal is a response with an error status.
type refusal struct {
	Message string
	Errors  json.RawMessage
	status  int
	wait    time.Duration // until a rate limit ends; 0 for any other refusal
}

func (r *refusal) Error() string { return fmt.Sprintf("%d %s %s", r.status, r.Message, r.Errors) }

// readRefusal reads and closes a response that has an error status. GitHub reports a rate limit as 429 or as 403. Only
// the headers or the message tell such a 403 from a lack of permission.
func readRefusal(response *http.Response) *refusal {
	defer response.Body.Close()
	r, header := &refusal{status: response.StatusCode}, response.Header
	// The body need not be JSON: a proxy may answer with a web page.
	_ = json.NewDecoder(response.Body).Decode(r)
	switch {
	case r.status != http.StatusForbidden && r.status != http.StatusTooManyRequests:
	case header.Get("Retry-After") != "":
		r.wait = transport.RetryAfter(header.Get("Retry-After")) + time.Second
	case header.Get("X-Ratelimit-Remaining") == "0":
		r.wait = transport.RetryAfter(header.Get("X-Ratelimit-Reset")) + time.Second
	case r.status == http.StatusTooManyRequests || text.Mentions(r.Message, "rate limit", "abuse detection"):
		// GitHub advises waiting a minute when the response names no time.
		r.wait = time.Minute
	}
	return r
}

// status is the HTTP status of a refusal. It is 0 for a rate limit, and for a failure to get any answer.
func status(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok && refused.wait == 0 {
		return refused.status
	}
	return 0
}

// list returns the items on all the pages at path.
func list[T any](ctx context.Context, p *pullRequest, path string) ([]T, error) {
	var all []T
	for number := 1; ; number++ {
		var page []T
		query := fmt.Sprint("?per_page=100&limit=100&page=", number)
		header, err := p.do(ctx, http.MethodGet, path+query, nil, &page)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		// Some of Gitea's lists give only a total, and no link to the next page.
		total, _ := strconv.Atoi(header.Get("X-Total-Count"))
		if len(page) == 0 || !strings.Contains(header.Get("Link"), `rel="next"`) && len(all) >= total {
			return all, nil
		}
	}
}

type commentText struct {
	Body string `json:"body"`
}

// Denied reports whether an error means a lack of permission. A forge may report that as "not found".
func Denied(err error) bool {
	return status(err) == http.StatusForbidden || status(err) == http.StatusNotFound
}
