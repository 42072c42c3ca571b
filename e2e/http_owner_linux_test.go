package e2e

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// curlAs runs curl as another user, through sudo unless the test is root's.
func curlAs(t *testing.T, b *testbed.Bed, args ...string) string {
	t.Helper()
	const nobody = 65534
	args = append([]string{"-q", "--noproxy", "*", "-sS", "-w", " %{http_code}"}, args...)
	curl := exec.CommandContext(t.Context(), "curl", args...)
	curl.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if os.Geteuid() != 0 {
		if exec.Command("sudo", "-n", "true").Run() != nil && os.Getenv("CI") == "" {
			t.Skip("being a second user takes root or sudo")
		}
		curl = exec.CommandContext(t.Context(), "sudo", append([]string{"-n", "-u", "nobody", "curl"}, args...)...)
	}
	curl.Dir = "/"
	out := b.Finish(curl, "")
	return out.Stdout + out.Stderr
}

func TestAServerWithoutTokensAnswersOnlyItsOwner(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("a.txt", "PRIVATE-FILE")
	s := b.HTTP("--project-root", b.Project)
	const question = `{"query":"q","files":["a.txt"],"thread":"mine"}`
	httpWant(t, s, 200, "consult_gemini", question)
	for path, body := range map[string]string{
		"/mcp/tools/consult_gemini":       question,
		"/mcp/tools/clear_gemini_history": `{"thread":"mine"}`,
		"/mcp":                            `{"jsonrpc":"2.0","id":1,"method":"resources/list"}`,
	} {
		wantIn(t, curlAs(t, b, s.URL+path, "-H", "Content-Type: application/json", "-d", body), " 401",
			`"unauthorized"`)
	}
	wantIn(t, curlAs(t, b, s.URL+"/health"), " 200")
	wantIn(t, httpWant(t, s, 200, "gemini_status", "{}"), `"name":"mine"`)
	if b.Calls() != 1 {
		t.Errorf("%d calls", b.Calls())
	}
}
