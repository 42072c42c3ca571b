package httpmode

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWebPagesAreRefusedOnEveryRoute(t *testing.T) {
	s := serve(t, "")
	for _, route := range []string{
		"GET /health", "GET /mcp/tools", "POST /mcp/tools/echo", "POST /mcp", "POST /", "OPTIONS /mcp", "GET /health/",
	} {
		for _, header := range []string{
			"Host: site.example", "Host: localhost.site.example", "Host: 127.0.0.1.site.example:8006",
			"Origin: https://site.example", "Origin: null", "Origin: http://localhost:1",
		} {
			s.want(403, `"forbidden"`, route, "{}", header)
		}
	}
	s.want(200, "healthy", "GET /health", "", "Host: LOCALHOST:9", "Origin: http://127.0.0.1:9")
	s.want(200, "healthy", "GET /health", "", "Host: [::1]:9")
}

func TestSharedServerHasAnyName(t *testing.T) {
	router := (&Listener{secret: testSecret}).router(newTools(), "")
	for origin, want := range map[string]int{
		"https://team.example": 200, "https://site.example": 403, "http://localhost": 403,
	} {
		request := httptest.NewRequest(http.MethodGet, "http://team.example/health", nil)
		recorder := httptest.NewRecorder()
		request.Header.Set("Origin", origin)
		if router.ServeHTTP(recorder, request); recorder.Code != want {
			t.Errorf("%s: got %d", origin, recorder.Code)
		}
	}
}

func TestBodies(t *testing.T) {
	s := serve(t, "")
	for _, route := range []string{"POST /mcp/tools/echo", "POST /mcp"} {
		s.want(415, "Content-Type", route, "{}", "Content-Type: text/plain")
		s.want(415, "Content-Type", route, "{}", "Content-Type: ")
		s.want(413, "8 MB", route, strings.Repeat(" ", maxBody+1), "Expect: 100-continue")
		s.want(413, "8 MB", route, strings.Repeat(" ", maxBody+1), "Transfer-Encoding: chunked")
		s.want(400, "UTF-8", route, "{\"q\":\"caf\xe9\"}")
	}
	s.want(200, `{"q":1}`, "POST /mcp/tools/echo", "\ufeff{\"q\":1}", "Content-Type: Application/JSON; charset=utf-8")
	s.want(200, `{}`, "POST /mcp/tools/echo", "\xff\xfe{\x00}\x00")
	s.want(400, "error", "POST /mcp", strings.Repeat("[", 1_000_000))
}
