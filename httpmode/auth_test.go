package httpmode

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const testSecret = "not a secret, " + "but long enough for one"

func bearer(t *testing.T, subject string) string {
	token, err := Token(testSecret, subject, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return "Authorization: Bearer " + token
}

func TestTokenIsNeededEverywhereButHealth(t *testing.T) {
	s := serve(t, testSecret)
	for _, route := range []string{
		"GET /mcp/tools", "POST /mcp/tools/echo", "POST /mcp", "POST /", "DELETE /mcp", "GET /other",
	} {
		if s.want(401, "needs a token", route, "{}").Get("WWW-Authenticate") == "" {
			t.Errorf("%s: no challenge", route)
		}
	}
	s.want(200, "healthy", "GET /health", "")
	s.want(200, "{}", "POST /mcp/tools/echo", "{}", bearer(t, "laptop"))
}

func TestBadTokens(t *testing.T) {
	s := serve(t, testSecret)
	later, earlier := jwt.NewNumericDate(time.Now().Add(time.Hour)), jwt.NewNumericDate(time.Now().Add(-time.Minute))
	good, key := jwt.RegisteredClaims{Subject: "laptop", ExpiresAt: later}, []byte(testSecret)
	for _, c := range []struct {
		method jwt.SigningMethod
		claims jwt.RegisteredClaims
		key    any
		words  string
	}{
		{jwt.SigningMethodHS256, good, []byte(testSecret + "2"), "not valid"},
		{jwt.SigningMethodHS512, good, key, "not valid"},
		{jwt.SigningMethodNone, good, jwt.UnsafeAllowNoneSignatureType, "not valid"},
		{jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: "laptop"}, key, "not valid"},
		{jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: "laptop", ExpiresAt: earlier}, key, "expired"},
		{jwt.SigningMethodHS256, jwt.RegisteredClaims{ExpiresAt: later}, key, "subject"},
	} {
		token, err := jwt.NewWithClaims(c.method, c.claims).SignedString(c.key)
		if err != nil {
			t.Fatal(err)
		}
		s.want(401, c.words, "GET /mcp/tools", "", "Authorization: Bearer "+token)
	}
}

func TestTokenRefusals(t *testing.T) {
	for _, c := range []struct{ secret, subject string }{
		{"", "a"}, {testSecret, " "}, {testSecret, "a\nb"}, {testSecret, strings.Repeat("a", longestSubject+1)},
	} {
		if _, err := Token(c.secret, c.subject, time.Hour); err == nil {
			t.Errorf("%+v: got a token", c)
		}
	}
}

func TestHealthShowsPathsOnlyToThoseLetIn(t *testing.T) {
	fault := &fault.Error{Kind: fault.BadSettings, Message: "/srv/x is wrong", Hint: "edit /srv/x"}
	local, shared := serve(t, ""), serve(t, testSecret)
	local.health, shared.health = fault, fault
	local.want(503, "edit /srv/x", "GET /health", "")
	shared.want(503, "edit /srv/x", "GET /health", "", bearer(t, "laptop"))
	shared.want(
		503, `{"kind":"bad_settings","message":"the server cannot consult Gemini","hint":"only a caller who may use `+
			`the server is told why"}`, "GET /health", "")
}
