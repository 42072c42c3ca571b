package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// oldestCLI is the oldest release that docs/install.md claims.
const oldestCLI = "0.61.0"

// finishProgram runs a program other than the one under test, and ends the test unless it succeeds.
func finishProgram(b *testbed.Bed, dir, stdin, program string, args ...string) string {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.T.Context(), testbed.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, b.Env, time.Second
	out := b.Finish(cmd, stdin)
	if out.Code != 0 {
		b.T.Fatalf("%s %q: exit code %d\n%s%s", program, args, out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// An sdkClient is the argument of testdata/sdk-client.mjs.
type sdkClient struct {
	Package  string `json:"pkg"`
	Protocol string `json:"protocol"`
	URL      string `json:"url"`
	Command  string `json:"command"`
	Dir      string `json:"cwd"`
}

func TestTypeScriptSDK(t *testing.T) {
	t.Parallel()
	for version, client := range map[string]sdkClient{
		"1.32.3": {Package: "@modelcontextprotocol/sdk"},
		"2.6.0":  {Package: "@modelcontextprotocol/client", Protocol: "2026-07-28"},
	} {
		t.Run(version+" over stdio", func(t *testing.T) {
			t.Parallel()
			b, client := testbed.New(t), client
			client.Command, client.Dir = testbed.Binary(t), b.Project
			useEverything(t, b, client, version)
		})
		t.Run(version+" over HTTP", func(t *testing.T) {
			t.Parallel()
			b, client := testbed.New(t), client
			client.URL = b.HTTP("--project-root", b.Project).URL + "/mcp"
			useEverything(t, b, client, version)
		})
	}
}

func useEverything(t *testing.T, b *testbed.Bed, client sdkClient, version string) {
	b.Git("init")
	b.Git("commit", "--allow-empty", "-m", "Start")
	b.Write("cache.go", "package cache\n\nvar hits int\n")
	b.Replies(
		// The delay keeps the result from overtaking the progress.
		standin.Reply{
			Text:  testbed.Opinion("One lock will do.", `{"confidence":"high","recommendation":"Keep it."}`),
			Delay: 200 * time.Millisecond,
		},
		standin.Reply{
			Text: testbed.Opinion(
				"", `{"summary":"One race.","findings":[{"path":"cache.go","line":3,"quote":"var hits `+
					`int","severity":"high","title":"Unguarded","body":"Add a lock."}]}`),
		},
	)
	script, err := os.ReadFile(filepath.Join("testdata", "sdk-client.mjs"))
	testbed.Must(t, err)
	prefix := testbed.NPM(t, "mcp-"+path.Base(client.Package), client.Package, version)

	seen := testbed.Decode[struct {
		Tools, Progress, Errors                 []string
		Instructions, Resource, UnknownResource string
		Answer                                  consult.Result
	}](t, finishProgram(b, prefix, string(script), "node", "--input-type=module", "-", testbed.JSON(client)))

	if want := []string{"consult_gemini: invalid_argument"}; !slices.Equal(seen.Errors, want) {
		t.Errorf("errors %q, want only the blank question's %q", seen.Errors, want)
	}
	wantIn(t, seen.Instructions, "Gemini")
	wantIn(t, strings.Join(seen.Tools, " "), "consult_gemini", "review_changes", "gemini_status",
		"toggle_gemini_auto_consult", "clear_gemini_history")
	wantIn(t, strings.Join(seen.Progress, "\n"), "Asking Gemini")
	wantIn(t, b.Requests()[0].Text(), "Is the café's 锁 enough?", "var hits int")
	wantIn(t, seen.Answer.Response, "One lock will do.")
	wantIn(t, seen.Resource, "Is the café's 锁 enough?", "One lock will do.")
	wantIn(t, seen.UnknownResource, seen.Answer.ConsultationID+"0")
}

// TestOldestCLI holds that release to confinement, and to each thing that an older one gets wrong.
func TestOldestCLI(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_CLI_COMMAND=" + filepath.Join(testbed.NPM(t, "cli", "@google/gemini-cli", oldestCLI),
		"node_modules", ".bin", "gemini"))
	b.Write("cache.go", "var hits int\n")
	wantIn(t, finishProgram(b, b.Project, "", testbed.Binary(t), "doctor"), oldestCLI, "a shell command was refused")
	c := b.Stdio()

	result := answered(t, c, `{"query":"Is one lock enough?","model":"gemini-2.5-flash"}`)
	if result.Usage == (llm.Usage{}) {
		t.Error("no tokens were counted")
	}
	calls, last := len(b.Requests()), b.Last()
	if calls != 1 || len(last.Body) > 6000 || last.Model != "gemini-2.5-flash" {
		t.Errorf("%d calls, the last of %d bytes to %s", calls, len(last.Body), last.Model)
	}

	b.Replies(
		standin.Reply{
			Calls: []standin.Call{{Name: "mcp_consultwindow_read_file", Args: json.RawMessage(`{"path":"cache.go"}`)}},
		},
		standin.Reply{Text: "No."},
	)
	answered(t, c, `{"query":"Is hits guarded?","model":"pro","thinking":"low"}`)
	wantIn(t, strings.Join(b.Last().ToolResults(), "\n"), "var hits int")
	wantIn(t, b.Last().Payload().GenerationConfig.ThinkingConfig.ThinkingLevel, "LOW")

	b.Replies(standin.DailyQuota())
	refused(t, c, `{"query":"And now?"}`, "quota_exhausted")
	if calls := len(b.Requests()); calls != 1 {
		t.Errorf("a spent quota was tried %d times", calls)
	}
}
