package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

// A Site is a forge's server, and how to sign in to it.
type Site struct {
	Name        string // as in GitHub; in capitals it starts the names of the variables
	APIURL      string
	URLHint     string // the variable that APIURL came from
	Token       string
	Permissions string // what the token needs, for a hint
	Repository  string // owner/name; if empty, the clone's remote decides
	// Login is the account behind an app's token, which cannot ask who it is.
	Login string
}

// An API makes REST calls about one pull request. Gitea's API follows GitHub's, so one client serves both.
type API struct {
	Site
	Number int
}

// NewAPI finds the repository, and contacts nobody.
func NewAPI(ctx context.Context, site Site, root string, number int) (*API, error) {
	var err error
	if site.Repository, err = site.repository(ctx, root); err != nil {
		return nil, err
	}
	return &API{Site: site, Number: number}, nil
}

// Repo returns a path below the repository's.
func (a *API) Repo(format string, args ...any) string {
	return "repos/" + a.Repository + fmt.Sprintf(format, args...)
}

// Pull returns a path below the pull request's.
func (a *API) Pull(format string, args ...any) string {
	return a.Repo("/pulls/%d", a.Number) + fmt.Sprintf(format, args...)
}

// Call sends body, and decodes the answer into result. Either may be nil.
func (a *API) Call(ctx context.Context, method, path string, body, result any) error {
	_, err := a.do(ctx, method, path, body, result)
	return err
}

// do takes a path below APIURL, or a whole address.
func (a *API) do(ctx context.Context, method, address string, body, result any) (http.Header, error) {
	if !strings.Contains(address, "://") {
		address = strings.TrimSuffix(a.APIURL, "/") + "/" + address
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
	client := http.Client{Transport: retryTransport{a.Site}, Timeout: requestTimeout}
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

// List returns all the pages of a list.
func List[T any](ctx context.Context, a *API, path string) ([]T, error) {
	var all []T
	for number := 1; ; number++ {
		var page []T
		query := fmt.Sprint("?per_page=100&limit=100&page=", number)
		header, err := a.do(ctx, http.MethodGet, path+query, nil, &page)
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

// Edit replaces the text of the comment at path.
func (a *API) Edit(ctx context.Context, path, body string) error {
	return a.Call(ctx, http.MethodPatch, path, commentText{body}, nil)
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

// Variable returns the name of one of the site's variables, such as GITHUB_TOKEN.
func (s Site) Variable(suffix string) string { return strings.ToUpper(s.Name) + "_" + suffix }

// explain says what failed, and what usually fixes it.
func (s Site) explain(doing string, err error) error {
	hint := fmt.Sprintf("try again later; if %s is unreachable, check %s and the proxy", s.Name, s.URLHint)
	switch {
	case status(err) == http.StatusUnauthorized:
		hint = fmt.Sprintf("%s refused the token in %s; give one that is valid", s.Name, s.Variable("TOKEN"))
	case Denied(err):
		hint = fmt.Sprintf("check the number, and that %s has %s", s.Variable("TOKEN"), s.Permissions)
	}
	return fault.Wrap(fault.GitHub, fmt.Errorf("%s: %w", doing, err), hint)
}

// repository prefers a clone's upstream to its origin, since a fork's pull requests live there.
func (s Site) repository(ctx context.Context, root string) (string, error) {
	hint := fmt.Sprintf("set %s=owner/name, and check %s", s.Variable("REPOSITORY"), s.URLHint)
	full := s.Repository
	for _, remote := range []string{"upstream", "origin"} {
		if full != "" {
			break
		}
		if address, err := git.Run(ctx, root, "config", "--get", "remote."+remote+".url"); err == nil {
			full = s.repositoryAt(strings.TrimSpace(string(address)))
		}
	}
	if full == "" {
		message := "neither the upstream nor the origin remote is a repository on this " + s.Name
		return "", fault.New(fault.GitHub, message, hint)
	}
	if owner, name, _ := strings.Cut(full, "/"); owner == "" || name == "" || strings.ContainsAny(owner+name, "/?#% ") {
		return "", fault.New(fault.GitHub, fmt.Sprintf("%q is not a repository's name", full), hint)
	}
	return full, nil
}

// repositoryAt returns the owner/name in a remote's address, if it is on the API's site.
func (s Site) repositoryAt(address string) string {
	if !strings.Contains(address, "://") { // git@host:owner/name
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	remote, errRemote := url.Parse(address)
	api, errAPI := url.Parse(s.APIURL)
	if errRemote != nil || errAPI != nil {
		return ""
	}
	if strings.TrimPrefix(remote.Hostname(), "ssh.") != strings.TrimPrefix(api.Hostname(), "api.") {
		return ""
	}
	folder, _, _ := strings.Cut(api.Path, "/api/") // a Gitea may be served below one
	return strings.TrimSuffix(strings.Trim(strings.TrimPrefix(remote.Path, folder+"/"), "/"), ".git")
}

// holds reports whether an address belongs to the site, and so may be given its token.
func (s Site) holds(address string) bool {
	a, errA := url.Parse(address)
	b, errB := url.Parse(s.APIURL)
	return errA == nil && errB == nil && a.Scheme == b.Scheme && (a.Host == b.Host || "api."+a.Host == b.Host)
}
