// Package gemini is what both of Gemini's engines share: the credential, the route
// to the API, the form of its requests and responses, and what each model takes.
package gemini

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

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

// A Connection is a route with its pool of sockets and its limiter. As an
// http.RoundTripper it takes requests for any host, and sends them along the route.
type Connection struct {
	Route
	identity [sha256.Size]byte
	pool     *http.Transport
	limiter  *transport.Limiter
	cloud    func() (*auth.Credentials, error)
}

// Connect reads the route afresh, so that a new key counts at once. It contacts
// nobody. With an error it still returns the credential, as far as it is known.
func (c *Client) Connect() (*Connection, error) {
	route, err := FindRoute(c.Environ)
	if err != nil {
		return &Connection{Route: route}, err
	}
	identity := sha256.Sum256(fmt.Appendf(nil, "%#v", route))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.identity == identity {
		return c.current, nil
	}
	pool, err := route.Network.Transport()
	if err != nil {
		return &Connection{Route: route}, err
	}
	c.current = &Connection{Route: route, identity: identity, pool: pool, limiter: transport.NewLimiter(c.StateDir, route.Fingerprint())}
	c.current.cloud = sync.OnceValues(c.current.findCloudCredentials)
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

// Session returns the transport for one chat. With asides, calls that are not streamed are no part of the answer.
func (c *Connection) Session(spec llm.Spec, asides bool) *transport.Session {
	return transport.NewSession(transport.API{Base: c, Format: c.format(asides), Limiter: c.limiter}, spec)
}

// RoundTrip replaces the request's host, API version and credential with the route's.
func (c *Connection) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	base, err := url.Parse(c.BaseURL)
	if err != nil {
		return nil, err
	}
	_, resource, _ := strings.Cut(strings.TrimLeft(original.URL.Path, "/"), "/")
	if c.Project != "" && !strings.HasPrefix(resource, "projects/") {
		resource = "projects/" + c.Project + "/locations/" + c.Location + "/" + resource
	}
	base.Path = strings.TrimSuffix(base.Path, "/") + "/" + c.Version + "/" + resource
	base.RawQuery = strings.Trim(base.RawQuery+"&"+original.URL.RawQuery, "&")
	request.URL, request.Host = base, ""
	if err := c.authorize(request); err != nil {
		return nil, err
	}
	return c.pool.RoundTrip(request)
}

// nextHeader matches where the CLI splits its custom headers: a comma before a name and a colon.
var nextHeader = regexp.MustCompile("(?:^|,)\\s*([\\w!#$%&'*+.^`|~-]+)\\s*:")

func (c *Connection) authorize(request *http.Request) error {
	header := request.Header
	header.Del("X-Goog-Api-Key")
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
	const hint = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
	cloud, err := c.cloud()
	if err != nil {
		return fault.Wrap(fault.BadCredential, fmt.Errorf("signing in to Vertex AI: %w", err), hint)
	}
	token, err := cloud.Token(request.Context())
	if err != nil {
		return fault.Wrap(fault.BadCredential, fmt.Errorf("signing in to Vertex AI: %w", err), hint)
	}
	header.Set("Authorization", "Bearer "+token.Value)
	billed, _ := cloud.QuotaProjectID(request.Context()) // most credentials name none
	if billed = cmp.Or(c.QuotaProject, billed); billed != "" {
		header.Set("X-Goog-User-Project", billed)
	}
	return nil
}

func (c *Connection) findCloudCredentials() (*auth.Credentials, error) {
	return credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, Client: &http.Client{Transport: c.pool},
		CredentialsFile: c.CredentialsFile, //nolint:staticcheck // The file is the user's own, and may be of any type.
	})
}
