package geminicli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

var testLaunch = launch{system: "Test."}

func newEngine(t *testing.T, b *testbed.Bed, command string) *Engine {
	t.Helper()
	e := New(Options{Command: command, Client: &gemini.Client{Environ: b.Env}})
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func openChat(t *testing.T, e *Engine) (*chat, error) {
	budget := llm.NewBudget(30, time.Hour, func() {})
	t.Cleanup(budget.Close)
	opened, err := e.Open(t.Context(), llm.Spec{Model: "flash", System: "Test.", Budget: budget})
	c, _ := opened.(*chat)
	return c, err
}

func (c *chat) hello(t *testing.T) error {
	_, err := c.Send(t.Context(), llm.Message{Texts: []string{"Hello."}}, func(llm.Event) {})
	return err
}

func say(t *testing.T, e *Engine) (*process, error) {
	t.Helper()
	c, err := openChat(t, e)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.session.process, c.hello(t)
}

func TestAnIdleCLIStopsAndComesBack(t *testing.T) {
	t.Parallel()
	r := newEngine(t, testbed.New(t), "")
	first, err := say(t, r)
	testbed.Must(t, err)
	first.idle.Reset(0)
	<-first.gone
	if _, err := os.Stat(first.workDir.dir); err == nil {
		t.Error("its folder is still there")
	}
	if second, err := say(t, r); err != nil || second == first {
		t.Errorf("after the idle stop: %v", err)
	}
}

func TestOpeningASessionRunsNoGit(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	calls := filepath.Join(b.Home, "git-calls")
	git := b.Write("bin/git", "#!/bin/sh\necho \"$@\" >>"+calls+"\n")
	// The folder of node goes first on the CLI's PATH, and may hold the real git.
	node, err := exec.LookPath("node")
	testbed.Must(t, err)
	testbed.Must(t, os.Symlink(node, filepath.Join(filepath.Dir(git), "node")))
	b.Setenv("PATH=" + filepath.Dir(git) + string(os.PathListSeparator) + gemini.Environ(b.Env).Get("PATH"))
	_, err = say(t, newEngine(t, b, ""))
	testbed.Must(t, err)
	if ran, err := os.ReadFile(calls); err == nil {
		t.Errorf("the CLI ran git %s", ran)
	}
}

func TestAFullCLIServesUntilItsSuccessorIsReady(t *testing.T) {
	t.Parallel()
	r := newEngine(t, testbed.New(t), "")
	held, err := openChat(t, r)
	testbed.Must(t, err)
	old := held.session.process
	old.sent.Store(bytesPerProcess)
	for range 2 { // the first starts the successor, and the second does not wait for it
		if p, err := say(t, r); err != nil || p != old {
			t.Fatalf("the old process should still serve: %v", err)
		}
	}
	testbed.Eventually(t, "the successor serves", func() bool {
		p, err := say(t, r)
		testbed.Must(t, err)
		return p != old
	})
	testbed.Must(t, held.hello(t))
	held.Close()
	<-old.gone
}

// A wrapper takes a lock away from the real CLI, as a later release might.
func TestEitherLockAloneHolds(t *testing.T) {
	t.Parallel()
	const (
		withoutPolicy = `gemini --acp -m flash`
		// Its sessions open in a folder with no settings of ours.
		elsewhere = `while read -r line; do printf '%s\n' "$line" | ` +
			`sed 's|"cwd":"\([^"]*\)"|"cwd":"\1/../tmp"|'; done | `
	)
	for name, tt := range map[string]struct{ wrapper, wantKind string }{
		"no policy":   {withoutPolicy, ""},
		"no settings": {elsewhere + `gemini "$@"`, ""},
		"neither":     {elsewhere + withoutPolicy, "unsafe_cli"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			mark := filepath.Join(b.Project, "mark")
			touch := standin.Call{Name: "run_shell_command", Args: []byte(`{"command":"touch ` + mark + `"}`)}
			b.Replies(standin.Reply{Calls: []standin.Call{touch}}, standin.Reply{Text: "Done."})
			r := newEngine(t, b, b.Write("wrapper", "#!/bin/sh\n"+tt.wrapper+"\n"))
			_, err := say(t, r)
			if _, ran := os.Stat(mark); ran == nil {
				t.Error("the command ran")
			}
			if tt.wantKind != "" {
				if !fault.Is(err, fault.Kind(tt.wantKind)) {
					t.Errorf("got %v, want %s", err, tt.wantKind)
				}
			} else if tools := b.Last().Tools(); err != nil || len(tools) > 0 {
				t.Errorf("the model was offered %q: %v", tools, err)
			}
		})
	}
}

func TestTheCLIGetsNoOneElsesSecrets(t *testing.T) {
	env := gemini.Environ{"OPENAI_API_KEY=s", "PATH=/bin", "ANTHROPIC_API_KEY=s", "CLAUDE_CODE_TOKEN=s",
		"GITHUB_TOKEN=s", "GH_TOKEN=s", "INPUT_GITHUB-TOKEN=s", "DEBUG=s",
		"GEMINI_AUTH_SECRET_KEY=s", "GEMINI_CLI_IDE_PID=s", "GOOGLE_API_KEY=s", "GEMINI_SANDBOX=s",
		"ALL_PROXY=s", "NO_PROXY=corp",
		"NODE_OPTIONS=--require ./tracing.cjs --use-openssl-ca --import=tsx --inspect-brk --max-old-space-size=4096",
	}
	signedIn := launch{credential: gemini.Credential{Kind: gemini.KindSignIn,
		Env: []string{"GEMINI_API_KEY=key", "HTTPS_PROXY=proxy"}}}
	p := &process{launch: signedIn, workDir: &workDir{}, engine: New(Options{Client: &gemini.Client{Environ: env}})}
	got := p.environment(Program{NodeDir: "/node"})
	if i := slices.IndexFunc(got, func(entry string) bool { return strings.HasSuffix(entry, "=s") }); i >= 0 {
		t.Errorf("%s was passed on", got[i])
	}
	for key, want := range map[string]string{
		"GEMINI_API_KEY": "key", "HTTPS_PROXY": "proxy", "no_proxy": "corp,127.0.0.1",
		"NODE_OPTIONS": `--use-openssl-ca --max-old-space-size=4096 --require "preload.cjs"`,
	} {
		if got.Get(key) != want {
			t.Errorf("%s is %q, want %q", key, got.Get(key), want)
		}
	}
}

func TestASweepTakesOnlyWhatIsAbandoned(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, tt := range []struct {
		name          string
		held          bool
		missing       string
		age           time.Duration
		wantRemaining bool
	}{
		{"in use", true, "", time.Hour, true},
		{"being built", false, "policy.toml", 0, true},
		{"killed", false, "", 0, false},
		{"killed while building", false, "policy.toml", time.Hour, false},
		{"killed while removing", false, "lock", 0, false},
	} {
		h, err := newWorkDir(nil, testLaunch, false)
		testbed.Must(t, err)
		_, err = h.prepare(profile{})
		testbed.Must(t, err)
		if !tt.held {
			h.lock.Close()
		}
		if tt.missing != "" {
			testbed.Must(t, os.Remove(h.path(tt.missing)))
		}
		testbed.Must(t, os.Chtimes(h.dir, time.Time{}, time.Now().Add(-tt.age)))
		removeAbandoned(nil)
		if _, err := os.Stat(h.dir); (err == nil) != tt.wantRemaining {
			t.Errorf("%s: %v", tt.name, err)
		}
		h.remove()
	}
}

func TestGoroutinesStayFlatAndEndWithTheEngine(t *testing.T) {
	b := testbed.New(t)
	before := goleak.IgnoreCurrent()
	settings := config.Defaults()
	settings.RateLimitDelay.Value = 0
	s := consult.New(consult.Options{
		Engines:   map[string]llm.Engine{"": newEngine(t, b, "")},
		Workspace: &workspace.Workspace{Project: b.Project, Fixed: &settings},
	})
	ask := func(n int) int {
		for range n {
			if result := s.Consult(t.Context(), consult.Request{Query: "q"}); result.Error != nil {
				t.Fatal(result.Error)
			}
		}
		return runtime.NumGoroutine()
	}
	early := ask(1)
	ask(20)
	// The CLI keeps its connections for a few seconds.
	testbed.Eventually(t, "the goroutines are back to their number", func() bool {
		return runtime.NumGoroutine() <= early
	})
	ctx, cancel := context.WithCancel(t.Context())
	b.Script(func(*standin.Request) standin.Reply {
		cancel()
		return standin.Reply{Delay: time.Hour}
	})
	result := s.Consult(ctx, consult.Request{Query: "q"})
	if result.Error == nil || result.Error.Kind != "cancelled" {
		t.Errorf("got %+v", result)
	}
	s.Close()
	goleak.VerifyNone(t, before)
}
