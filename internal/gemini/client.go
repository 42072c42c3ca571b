// Package gemini is what both of Gemini's engines share: the credential, the route
// to the API, the form of its requests and responses, and what each model takes.
package gemini

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A Client reaches the Gemini API by whichever route is set up at the moment. It
// is safe for concurrent use.
type Client struct {
	Environ  Environ
	StateDir string // where quotas are kept; "" for memory

	mu      sync.Mutex
	current *Connection
}

// A Connection is a route with its pool of sockets and its limiter.
type Connection struct {
	Route
	pool    *http.Transport
	limiter *transport.Limiter
	cloud   atomic.Pointer[auth.Credentials]
}

// Connect reads the route afresh, so that a new key counts at once. It contacts
// nobody. With an error it still returns the credential, as far as it is known.
func (c *Client) Connect() (*Connection, error) {
	route, err := FindRoute(c.Environ)
	if err != nil {
		return &Connection{Route: route}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || !reflect.DeepEqual(c.current.Route, route) {
		connection, err := route.connect()
		if err != nil {
			return connection, err
		}
		connection.limiter = transport.NewLimiter(c.StateDir, route.Fingerprint())
		c.current = connection
	}
	return c.current, nil
}

// Close drops the idle sockets.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.current.pool.CloseIdleConnections()
	}
}

// Describe returns what an engine's Info says of the connection.
func (c *Connection) Describe(engine string) llm.Info {
	info := llm.Info{Name: engine, Credential: llm.Credential{Kind: c.Kind, Source: c.Source}}
	if c.limiter != nil {
		info.Quotas = c.limiter.Quotas()
	}
	return info
}

// send makes one request on the connection's route, with its credential.
func (c *Connection) send(ctx context.Context, method string, r Request) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.BaseURL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	resource, query, _ := strings.Cut(c.FullName(r.Resource), "?")
	if strings.HasSuffix(resource, ":streamGenerateContent") {
		query = "alt=sse"
	}
	request.URL.Path = strings.TrimSuffix(request.URL.Path, "/") + "/" + c.Version + "/" + resource
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+query, "&")
	request.Header.Set("Content-Type", "application/json")
	for _, name := range []string{"User-Agent", "X-Goog-Api-Client"} {
		if value := r.Header.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	if err := c.authorize(ctx, request.Header); err != nil {
		return nil, fault.Wrap(fault.BadCredential, fmt.Errorf("signing in to Vertex AI: %w", err),
			"run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS")
	}
	return c.pool.RoundTrip(request)
}

// Fetch makes one request that is not a model's turn, and decodes any reply into result.
// A reply that is not JSON, such as a captive portal's page, is an error.
func (c *Connection) Fetch(ctx context.Context, method, resource string, body []byte, result any) error {
	response, err := c.send(ctx, method, Request{Resource: resource, Body: body})
	if err != nil {
		return transport.Unreached(err).Err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return c.explainResponse(response).Err
	}
	if err := json.NewDecoder(response.Body).Decode(result); err != nil && !errors.Is(err, io.EOF) {
		return transport.Unreached(err).Err
	}
	return nil
}

// nextHeader matches where the CLI splits its custom headers: a comma before a name and a colon.
var nextHeader = regexp.MustCompile("(?:^|,)\\s*([\\w!#$%&'*+.^`|~-]+)\\s*:")

// authorize adds the credential and the custom headers. Only getting a token for Vertex AI can fail.
func (c *Connection) authorize(ctx context.Context, header http.Header) error {
	if c.APIKey != "" {
		header.Set("X-Goog-Api-Key", c.APIKey)
	}
	end := len(c.Headers)
	for _, at := range slices.Backward(nextHeader.FindAllStringSubmatchIndex(c.Headers, -1)) {
		header.Set(c.Headers[at[2]:at[3]], strings.Trim(c.Headers[at[1]:end], " \t,"))
		end = at[0]
	}
	if c.APIKey != "" && c.Bearer {
		header.Set("Authorization", "Bearer "+c.APIKey)
	}
	if c.Project == "" || header.Get("Authorization") != "" {
		return nil
	}
	cloud, err := c.cloudCredentials(ctx)
	if err != nil {
		return err
	}
	token, err := cloud.Token(ctx)
	if err != nil {
		return err
	}
	header.Set("Authorization", "Bearer "+token.Value)
	// Most credentials name no project to bill.
	billed, _ := cloud.QuotaProjectID(ctx)
	if billed = cmp.Or(c.Env.Get("GOOGLE_CLOUD_QUOTA_PROJECT"), billed); billed != "" {
		header.Set("X-Goog-User-Project", billed)
	}
	return nil
}

// cloudCredentials finds the application default credentials, and keeps them once they are found.
func (c *Connection) cloudCredentials(ctx context.Context) (*auth.Credentials, error) {
	if found := c.cloud.Load(); found != nil {
		return found, nil
	}
	// DetectDefault takes no context, and can wait for seconds for a metadata server.
	return llm.Await(ctx, func() (*auth.Credentials, error) {
		found, err := credentials.DetectDefault(&credentials.DetectOptions{
			Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"},
			Client: &http.Client{Transport: c.pool},
			//nolint:staticcheck // The user's own file may be of any type.
			CredentialsFile: c.Env.Get("GOOGLE_APPLICATION_CREDENTIALS"),
		})
		c.cloud.CompareAndSwap(nil, found)
		return found, err
	})
}
