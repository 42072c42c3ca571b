package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// httpShell runs a line that is written for port 8006 against s.
func httpShell(b *testbed.Bed, s *testbed.Server, line string) string {
	b.T.Helper()
	port := s.URL[strings.LastIndex(s.URL, ":"):]
	shell := exec.CommandContext(b.T.Context(), "sh", "-c", strings.ReplaceAll(line, ":8006", port))
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.Home}
	out := b.Finish(shell, "")
	if out.Code != 0 {
		b.T.Fatalf("%s: exit code %d: %s", line, out.Code, out.Stderr)
	}
	return out.Stdout
}

func httpWant(t *testing.T, s *testbed.Server, want int, tool, args string, headers ...string) string {
	t.Helper()
	status, body := s.Post("/mcp/tools/"+tool, args, headers...)
	if status != want {
		t.Errorf("%s %.100s: got %d %.500s, want %d", tool, args, status, body, want)
	}
	return body
}

// httpConsultByMCP asks as an MCP client does, and returns the answer and whether progress came.
func httpConsultByMCP(t *testing.T, url, query string, headers map[string]string) (_ string, progressed bool) {
	t.Helper()
	c, err := client.NewStreamableHttpClient(url, transport.WithHTTPHeaders(headers))
	testbed.Must(t, err)
	defer c.Close()
	var progress atomic.Bool
	c.OnNotification(func(mcp.JSONRPCNotification) { progress.Store(true) })
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	testbed.Must(t, c.Start(ctx))
	_, err = c.Initialize(ctx, mcp.InitializeRequest{})
	testbed.Must(t, err)
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: "consult_gemini", Arguments: map[string]string{"query": query}, Meta: &mcp.Meta{ProgressToken: 1},
	}})
	testbed.Must(t, err)
	return testbed.Decode[consult.Result](t, testbed.JSON(result.StructuredContent)).Response, progress.Load()
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("notes.txt", "the-notes")
	b.Write(filepath.Join(b.Home, ".gemini", ".env"), "GEMINI_API_KEY=from-the-file\n")
	b.Setenv(strings.Fields(`
		GEMINI_API_KEY= GEMINI_ENABLED=true GEMINI_AUTO_CONSULT=true GEMINI_CLI_COMMAND=gemini GEMINI_TIMEOUT=200
		GEMINI_AUTO_TIMEOUT=60 GEMINI_AUTO_COOLDOWN=120 GEMINI_AUTO_PER_HOUR=10 GEMINI_EXPLORE=true
		GEMINI_MAX_CONTEXT=4000 GEMINI_MODEL=gemini-2.5-flash GEMINI_FALLBACK_MODEL=flash
		GEMINI_ALLOWED_MODELS=gemini-2.5-flash,flash GEMINI_SANDBOX=true GEMINI_LOG_CONSULTATIONS=true
		GEMINI_DEBUG=false GEMINI_INCLUDE_HISTORY=true GEMINI_MAX_HISTORY=10 GEMINI_SENSITIVITY=normal
		GEMINI_MCP_PORT=8006 GEMINI_MCP_HOST=localhost GEMINI_CONTAINER_POLICY=auto GEMINI_PREWARM=true
		GIN_MODE=production`)...)
	s := b.HTTP("--project-root", ".")

	t.Run("the manual's curl lines", func(t *testing.T) {
		page, err := os.ReadFile(filepath.Join("..", "docs", "http.md"))
		testbed.Must(t, err)
		lines := regexp.MustCompile(`(?m)^curl .*`).FindAllString(string(page), -1)
		wantIn(t, httpShell(b, s, lines[0]), `"status":"healthy"`)
		wantIn(t, httpShell(b, s, lines[1]), `{"tools":[`, "consult_gemini", "gemini_status",
			"toggle_gemini_auto_consult", "clear_gemini_history")
		wantIn(t, httpShell(b, s, lines[2]), `"status":"success"`, "The stand-in agrees.")
		sent := b.Last()
		wantIn(t, sent.Text()+sent.Key, "What is the best Python web framework?", "from-the-file")
	})
	t.Run("the other tools", func(t *testing.T) {
		httpWant(t, s, http.StatusOK, "consult_gemini", `{"query":"And these?","files":["notes.txt"]}`)
		wantIn(t, b.Last().Text(), "the-notes", "Python web framework")
		wantIn(t, httpShell(b, s, "curl -X POST http://localhost:8006/mcp/tools/gemini_status"),
			`"completed_consultations":2`)
		wantIn(t, httpWant(t, s, http.StatusOK, "toggle_gemini_auto_consult", `{"enable":false}`),
			`"auto_consult":false`)
		wantIn(t, httpWant(t, s, http.StatusOK, "clear_gemini_history", `{}`), `"cleared_entries":2`)
	})
	t.Run("MCP with progress", func(t *testing.T) {
		b.Replies(standin.Reply{Text: "Slowly.", Delay: 300 * time.Millisecond})
		for _, path := range []string{"/mcp", "/"} {
			if answer, progressed := httpConsultByMCP(t, s.URL+path, "Well?", nil); answer != "Slowly." || !progressed {
				t.Errorf("%s: got %q, progress %v", path, answer, progressed)
			}
		}
	})
	t.Run("refusals reach no API", func(t *testing.T) {
		b.Say("Unasked.")
		for _, args := range []string{
			`{}`, `{"query":`, `[]`, `null`, `{"query":1}`, `{"query":"a","qeury":"b"}`, `{"query":"a"} x`,
		} {
			wantIn(t, httpWant(t, s, http.StatusBadRequest, "consult_gemini", args), `"kind":"invalid_argument"`)
		}
		httpWant(t, s, http.StatusNotFound, "consult", `{}`)
		httpWant(t, s, http.StatusForbidden, "consult_gemini", `{"query":"a","model":"pro"}`)
		httpWant(t, s, http.StatusRequestEntityTooLarge, "consult_gemini",
			`{"query":"`+strings.Repeat("a ", 3<<19)+`"}`)
		httpWant(t, s, http.StatusForbidden, "consult_gemini", `{"query":"a"}`, "Origin", "https://site.example")
		wantIn(t, httpShell(b, s, `curl http://localhost:8006/health -H "Host: site.example"`), `"kind":"forbidden"`)
		wantIn(t, httpShell(b, s, `curl http://localhost:8006/mcp/tools/consult_gemini -d '{"query":"a"}'`),
			`"kind":"not_json"`)
		if sent := b.Requests(); len(sent) > 0 {
			t.Errorf("sent %.200q", sent[0].Text())
		}
	})
	t.Run("a spent quota says when to come back", func(t *testing.T) {
		b.Replies(standin.DailyQuota())
		wantIn(t, httpShell(
			b, s, `curl -i http://localhost:8006/mcp/tools/consult_gemini -H "Content-Type: `+
				`application/json" -d '{"query":"a"}'`),
			"HTTP/1.1 429", "Retry-After: ", `"kind":"quota_exhausted"`)
	})
	t.Run("a taken port", func(t *testing.T) {
		out := b.Run("", "--port", s.URL[strings.LastIndex(s.URL, ":")+1:])
		wantIn(t, out.Stderr, "error: ", "choose another with --port")
	})
}

func TestHTTPShutdown(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Replies(standin.Reply{Text: "Too late.", Delay: time.Hour})
	s := b.HTTP()
	answer := make(chan string)
	go func() { answer <- httpWant(t, s, http.StatusServiceUnavailable, "consult_gemini", `{"query":"Well?"}`) }()
	testbed.Eventually(t, "the API is asked", func() bool { return len(b.Requests()) > 0 })
	s.Stop()
	wantIn(t, <-answer, `"kind":"cancelled"`)
	if left, _ := os.ReadDir(b.Temp); len(left) > 0 || s.Cmd.ProcessState.ExitCode() != 0 {
		t.Errorf("%v, and left %v", s.Cmd.ProcessState, left)
	}
}

func TestHTTPSetupFaults(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_API_KEY", "CONTAINER_ENV=true")
	wantExit := func(code int, words string, args ...string) {
		t.Helper()
		if out := b.Run("", args...); out.Code != code || out.Stdout != "" || !strings.Contains(out.Stderr, words) {
			t.Errorf("%q: got %+v, want exit code %d and %q", args, out, code, words)
		}
	}
	wantExit(1, "docker run -e GEMINI_API_KEY", "--port", "0")

	b.Setenv("GEMINI_CONTAINER_POLICY=allow")
	s := b.HTTP()
	wantIn(t, httpShell(b, s, "curl http://localhost:8006/health"), `"status":"degraded"`, "no_credential",
		"GEMINI_API_KEY")
	wantIn(t, httpWant(t, s, http.StatusServiceUnavailable, "consult_gemini", `{"query":"a"}`), "no_credential")

	wantExit(1, "GEMINI_AUTH_SECRET_KEY", "--port", "0", "--host", "0.0.0.0")
	wantExit(1, "GEMINI_AUTH_SECRET_KEY", "token", "laptop")
	wantExit(2, "NAME", "token")
	wantExit(2, "--days", "token", "laptop", "--days", "0")
	b.Setenv("GEMINI_AUTH_SECRET_KEY=short")
	wantExit(1, "at least 32 characters", "--port", "0")
}

func TestHTTPSharesNoFolderUnasked(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("notes.txt", "the-notes")
	s := b.HTTP()
	wantIn(t, httpWant(t, s, http.StatusForbidden, "consult_gemini", `{"query":"a","files":["notes.txt"]}`),
		"--project-root")
	httpWant(t, s, http.StatusOK, "consult_gemini", `{"query":"a"}`)
	if tools := b.Last().Tools(); len(tools) > 0 {
		t.Errorf("Gemini was offered %q", tools)
	}
}

func TestHTTPSharedServer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	secret := strings.Repeat("not-secret", 4)
	b.Setenv("GEMINI_AUTH_SECRET_KEY=" + secret)
	s := b.HTTP()
	bearer := func(name string) []string {
		return []string{"Authorization", "Bearer " + strings.TrimSpace(b.Run("", "token", name).Stdout)}
	}
	laptop, ci := bearer("laptop"), bearer("ci")

	wantIn(t, httpShell(b, s, "curl http://localhost:8006/health"), `"status":"healthy"`)
	httpWant(t, s, http.StatusUnauthorized, "consult_gemini", `{"query":"a"}`)

	httpConsultByMCP(t, s.URL+"/mcp", "laptop-default", map[string]string{laptop[0]: laptop[1]})
	first := testbed.Decode[consult.Result](t, httpWant(t, s, http.StatusOK, "consult_gemini",
		`{"query":"laptop-named","thread":"plan"}`, laptop...))

	wantNotIn(t, httpWant(t, s, http.StatusOK, "gemini_status", `{}`, ci...), `"name":"plan"`, secret)
	httpWant(t, s, http.StatusNotFound, "consult_gemini",
		`{"query":"a","branch_from":"`+first.ConsultationID+`"}`, ci...)
	for _, thread := range []string{"", "plan"} {
		httpWant(t, s, http.StatusOK, "consult_gemini", `{"query":"ci-asks","thread":"`+thread+`"}`, ci...)
		wantNotIn(t, b.Last().Text(), "laptop-")
		wantIn(t, httpWant(t, s, http.StatusOK, "clear_gemini_history", `{"thread":"`+thread+`"}`, ci...),
			`"cleared_entries":1`)
	}
	// A new token for the same name continues its history.
	for thread, earlier := range map[string]string{"": "laptop-default", "plan": "laptop-named"} {
		httpWant(t, s, http.StatusOK, "consult_gemini", `{"query":"And then?","thread":"`+thread+`"}`,
			bearer("laptop")...)
		wantIn(t, b.Last().Text(), earlier)
		wantNotIn(t, b.Last().Text(), "ci-asks")
	}
}
