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

	// Without a key, Vertex AI takes application default credentials and a project.
	Project, Location, CredentialsFile, QuotaProject string
}

// FindRoute reads the route as it is now. With an error it still returns as much as it found.
func FindRoute(environ Environ) (Route, error) {
	credential, err := FindCredential(environ.Get)
	// The credential brings what was kept beside it.
	getenv := append(environ[:len(environ):len(environ)], credential.Env...).Get
	route := Route{
		Credential: credential, Network: transport.NetworkFrom(getenv),
		BaseURL: cmp.Or(getenv("GOOGLE_GEMINI_BASE_URL"), "https://"+googleAIHost),
		Version: cmp.Or(getenv("GOOGLE_GENAI_API_VERSION"), "v1beta"),
		Headers: getenv("GEMINI_CLI_CUSTOM_HEADERS"), Bearer: getenv("GEMINI_API_KEY_AUTH_MECHANISM") == "bearer",
	}
	if credential.Kind == KindVertex {
		route.APIKey = getenv("GOOGLE_API_KEY")
		if route.APIKey == "" {
			route.Project, route.Location = cmp.Or(getenv("GOOGLE_CLOUD_PROJECT"), getenv("GOOGLE_CLOUD_PROJECT_ID")), getenv("GOOGLE_CLOUD_LOCATION")
			route.CredentialsFile, route.QuotaProject = getenv("GOOGLE_APPLICATION_CREDENTIALS"), getenv("GOOGLE_CLOUD_QUOTA_PROJECT")
		}
		route.BaseURL = cmp.Or(getenv("GOOGLE_VERTEX_BASE_URL"), vertexURL(getenv("GOOGLE_CLOUD_LOCATION"), route.APIKey != ""))
		route.Version = cmp.Or(getenv("GOOGLE_GENAI_API_VERSION"), "v1beta1")
	}
	if base, parseErr := url.Parse(route.BaseURL); err == nil && (parseErr != nil || !strings.HasPrefix(base.Scheme, "http") || base.Host == "") {
		err = fault.New(fault.BadSettings, fmt.Sprintf("the API's address %q is not a URL", route.BaseURL),
			"write GOOGLE_GEMINI_BASE_URL or GOOGLE_VERTEX_BASE_URL as https://HOST/PATH")
	}
	return route, err
}

func vertexURL(location string, hasKey bool) string {
	switch {
	case location == "us" || location == "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	case hasKey || location == "global":
		return "https://aiplatform.googleapis.com"
	}
	return "https://" + location + "-aiplatform.googleapis.com"
}

// Direct reports whether we can call the API ourselves. Only the CLI can use a sign-in.
func (r Route) Direct() bool { return r.Kind == KindAPIKey || r.Kind == KindVertex }

func (r Route) isGoogleAI() bool {
	base, err := url.Parse(r.BaseURL)
	return err == nil && base.Hostname() == googleAIHost
}
