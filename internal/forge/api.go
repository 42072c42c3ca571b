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
)

// repo returns a path below the repository's.
func (p *pullRequest) repo(format string, args ...any) string {
	return "repos/" + p.repository + fmt.Sprintf(format, args...)
}

// pull returns a path below the pull request's.
func (p *pullRequest) pull(format string, args ...any) string {
	return p.repo("/pulls/%d", p.number) + fmt.Sprintf(format, args...)
}

// call sends body, and decodes the answer into result. Either may be nil.
func (p *pullRequest) call(ctx context.Context, method, path string, body, result any) error {
	_, err := p.do(ctx, method, path, body, result)
	return err
}

// do takes a path below apiURL, or a whole address.
func (p *pullRequest) do(ctx context.Context, method, address string, body, result any) (http.Header, error) {
	if !strings.Contains(address, "://") {
		address = p.apiURL + "/" + address
	}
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
	client := http.Client{Transport: retryTransport{p.Site}, Timeout: requestTimeout}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := &refusal{response: response}
		_ = json.NewDecoder(response.Body).Decode(refused) // A proxy may answer with a web page.
		return nil, refused
	}
	if result == nil {
		return response.Header, nil
	}
	return response.Header, json.NewDecoder(response.Body).Decode(result)
}

// A refusal is a response with an error status.
type refusal struct {
	response *http.Response
	Message  string
	Errors   json.RawMessage
}

func (r *refusal) Error() string {
	request := r.response.Request
	return fmt.Sprintf("%s %s: %d %s %s",
		request.Method, request.URL.Redacted(), r.response.StatusCode, r.Message, r.Errors)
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

// status is the HTTP status of a refusal. It is 0 for a rate limit, which can
// look like a lack of permission, and for a failure to get any answer.
func status(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok && !rateLimited(refused.response) {
		return refused.response.StatusCode
	}
	return 0
}

// Denied reports a lack of permission, for which a forge may also answer "not found".
func Denied(err error) bool {
	return status(err) == http.StatusForbidden || status(err) == http.StatusNotFound
}
