package gemini

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const googleAIHost = "generativelanguage.googleapis.com"

// A Route is where plain gemini would send a request, and as whom.
type Route struct {
	Credential
	BaseURL string
	Version string // of the API
	Headers string // as in GEMINI_CLI_CUSTOM_HEADERS
	Bearer  bool   // the key goes in Authorization too
	Network transport.Network

	Location string // of Vertex AI
	Project  string // set only for Vertex AI without a key, which takes application default credentials
}

// routeVariables are those that route a request, beside the credential's and the proxy's address.
var routeVariables = []string{
	"GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_API_VERSION", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_API_KEY_AUTH_MECHANISM",
	"CODE_ASSIST_ENDPOINT", "CODE_ASSIST_API_VERSION",
	"NO_PROXY", "no_proxy", "NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED",
}

// FindRoute reads the route and the credential as they are now. If there is no
// credential, Kind is "none" and the error is of kind "no_credential".
func FindRoute(environ Environ) (Route, error) {
	none := Route{Credential: Credential{Kind: "none"}}
	s, err := environ.readSetup()
	if err != nil {
		return none, fault.New(fault.NoCredential, "cannot tell where the Gemini CLI sends requests: "+err.Error(),
			"correct that file, or remove it")
	}
	authType, err := s.authType()
	if err != nil {
		return none, err
	}
	credential, ok := s.credential(authType)
	if !ok {
		return none, s.missing(authType)
	}
	return s.route(credential), nil
}

func (s setup) route(credential Credential) Route {
	route := Route{
		Credential: credential, Network: transport.NetworkFrom(s.get),
		BaseURL: cmp.Or(s.get("GOOGLE_GEMINI_BASE_URL"), "https://"+googleAIHost),
		Version: cmp.Or(s.get("GOOGLE_GENAI_API_VERSION"), "v1beta"),
		Headers: s.get("GEMINI_CLI_CUSTOM_HEADERS"), Bearer: s.get("GEMINI_API_KEY_AUTH_MECHANISM") == "bearer",
	}
	if credential.Kind == KindVertex {
		s.routeToVertex(&route)
	}
	return route
}

func (s setup) routeToVertex(route *Route) {
	route.Location = s.get("GOOGLE_CLOUD_LOCATION")
	host := route.Location + "-aiplatform.googleapis.com"
	switch {
	case route.Location == "us" || route.Location == "eu":
		host = "aiplatform." + route.Location + ".rep.googleapis.com"
	case route.Location == "global" || route.APIKey != "":
		host, route.Location = "aiplatform.googleapis.com", "global"
	}
	if route.APIKey == "" {
		route.Project = s.project()
	}
	route.BaseURL = cmp.Or(s.get("GOOGLE_VERTEX_BASE_URL"), "https://"+host)
	route.Version = cmp.Or(s.get("GOOGLE_GENAI_API_VERSION"), "v1beta1")
	billing := s.settings.Billing.VertexAI
	if billing.RequestType != "" {
		route.Headers += ",X-Vertex-AI-LLM-Request-Type:" + s.expand(billing.RequestType)
	}
	if billing.SharedRequestType != "" {
		route.Headers += ",X-Vertex-AI-LLM-Shared-Request-Type:" + s.expand(billing.SharedRequestType)
	}
}

// connect returns a connection with no limiter. With an error, which says why the route's address or its proxy cannot
// be used, the connection holds only the route.
func (r Route) connect() (c *Connection, err error) {
	c = &Connection{Route: r}
	if base, err := url.Parse(r.BaseURL); err != nil || !strings.HasPrefix(base.Scheme, "http") || base.Host == "" {
		return c, fault.New(fault.BadSettings, fmt.Sprintf("the API's address %q is not a URL", r.BaseURL),
			"write GOOGLE_GEMINI_BASE_URL or GOOGLE_VERTEX_BASE_URL as https://HOST/PATH")
	}
	c.pool, err = r.Network.Transport(r.Direct())
	return c, err
}

// FullName puts the project and the location of Vertex AI before a resource that needs them.
func (r Route) FullName(resource string) string {
	if r.Project == "" || strings.HasPrefix(resource, "projects/") {
		return resource
	}
	return "projects/" + r.Project + "/locations/" + r.Location + "/" + resource
}

// Direct reports whether we can call the API ourselves. Only the CLI can use a sign-in.
func (r Route) Direct() bool { return r.Kind == KindAPIKey || r.Kind == KindVertex }
