package gemini

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func newResident(t *testing.T, b *testbed.Bed) *Resident {
	t.Helper()
	r := New(Options{Environ: b.Env, Model: "flash", System: "Test.", WindowName: "none", Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(r.Close)
	return r
}

func say(t *testing.T, r *Resident) (*process, error) {
	t.Helper()
	session, err := r.Open(t.Context(), Room{})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	_, err = session.Prompt(t.Context(), Prompt{Model: "flash", Texts: []string{"Hello."}})
	return session.process, err
}

func TestAnIdleCLIStopsAndComesBack(t *testing.T) {
	t.Parallel()
	r := newResident(t, testbed.New(t))
	r.idleAfter = 50 * time.Millisecond
	first, err := say(t, r)
	testbed.Must(t, err)
	<-first.gone
	if _, err := os.Stat(first.house.dir); err == nil {
		t.Error("the house is still there")
	}
	if second, err := say(t, r); err != nil || second == first {
		t.Errorf("after the idle stop: %v", err)
	}
}

func TestAWornCLIServesUntilItsSuccessorIsReady(t *testing.T) {
	t.Parallel()
	r := newResident(t, testbed.New(t))
	held, err := r.Open(t.Context(), Room{})
	testbed.Must(t, err)
	old := held.process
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
	_, err = held.Prompt(t.Context(), Prompt{Model: "flash", Texts: []string{"Still there?"}})
	testbed.Must(t, err)
	held.Close()
	<-old.gone
}

// A wrapper takes a lock away from the real CLI, as a later release might.
func TestEitherLockAloneHolds(t *testing.T) {
	t.Parallel()
	const (
		withoutPolicy = `gemini --acp -m flash`
		// Its sessions open in a folder with no settings of ours.
		elsewhere = `while read -r line; do printf '%s\n' "$line" | sed 's|"cwd":"\([^"]*\)"|"cwd":"\1/../tmp"|'; done | `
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
			b.Replies(standin.Reply{Calls: []standin.Call{{Name: "run_shell_command", Args: []byte(`{"command":"touch ` + mark + `"}`)}}}, standin.Reply{Text: "Done."})
			r := newResident(t, b)
			r.options.Command = b.Write("wrapper", "#!/bin/sh\n"+tt.wrapper+"\n")
			_, err := say(t, r)
			if _, ran := os.Stat(mark); ran == nil {
				t.Error("the command ran")
			}
			if tt.wantKind != "" {
				if !hasKind(err, tt.wantKind) {
					t.Errorf("got %v, want %s", err, tt.wantKind)
				}
			} else if tools := b.Last().Tools(); err != nil || len(tools) > 0 {
				t.Errorf("the model was offered %q: %v", tools, err)
			}
		})
	}
}

func TestTheCLIGetsNoOneElsesSecrets(t *testing.T) {
	env := environment{"PATH=/bin", "ANTHROPIC_API_KEY=s", "CLAUDE_CODE_TOKEN=s", "GITHUB_TOKEN=s", "GH_TOKEN=s", "INPUT_GITHUB-TOKEN=s", "DEBUG=s",
		"GEMINI_AUTH_SECRET_KEY=s", "GEMINI_CLI_IDE_PID=s", "GOOGLE_API_KEY=s", "GEMINI_SANDBOX=s", "HTTPS_PROXY=proxy", "NO_PROXY=corp"}
	got := environment(env.forCLI(Program{PathDirs: []string{"/node"}}, Credential{Env: []string{"GEMINI_API_KEY=key"}}, &house{}))
	if i := slices.IndexFunc(got, func(entry string) bool { return strings.HasSuffix(entry, "=s") }); i >= 0 {
		t.Errorf("%s was passed on", got[i])
	}
	for key, want := range map[string]string{"GEMINI_API_KEY": "key", "HTTPS_PROXY": "proxy", "no_proxy": "corp,127.0.0.1"} {
		if got.get(key) != want {
			t.Errorf("%s is %q, want %q", key, got.get(key), want)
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
		h, err := buildHouse(Options{}, Credential{})
		testbed.Must(t, err)
		_, err = h.prepare(Room{})
		testbed.Must(t, err)
		if !tt.held {
			h.lock.Close()
		}
		if tt.missing != "" {
			testbed.Must(t, os.Remove(h.path(tt.missing)))
		}
		testbed.Must(t, os.Chtimes(h.dir, time.Time{}, time.Now().Add(-tt.age)))
		sweepHouses(nil)
		if _, err := os.Stat(h.dir); (err == nil) != tt.wantRemaining {
			t.Errorf("%s: %v", tt.name, err)
		}
		h.remove()
	}
}
