// Package e2e runs the built program with the real Gemini CLI and Claude Code, against stand-ins on loopback.
package e2e

import (
	"flag"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// TestScripts runs testdata/script, in which $WORK is the project, $CLOSED is an address that
// nothing listens on, and the model agrees with everything. Two commands are added:
//
//	exits CODE ARG...   runs gemini-consult and checks its exit code
//	[!] sent TEXT       checks the last request that reached the API
func TestScripts(t *testing.T) {
	t.Parallel()
	type bedKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			b := testbed.New(t)
			env.Values[bedKey{}] = b
			closed := httptest.NewServer(nil)
			closed.Close()
			env.Setenv("CLOSED", closed.URL)
			env.Vars = append(env.Vars, b.Env...)
			env.Setenv("PATH", filepath.Dir(testbed.Binary(t))+string(os.PathListSeparator)+env.Getenv("PATH"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := "0"
				if err := ts.Exec("gemini-consult", args[1:]...); err != nil {
					code = strings.TrimPrefix(err.Error(), "exit status ")
				}
				if code != args[0] {
					ts.Fatalf("exit code %s, want %s", code, args[0])
				}
			},
			"sent": func(ts *testscript.TestScript, negated bool, args []string) {
				requests := ts.Value(bedKey{}).(*testbed.Bed).Requests()
				sent := len(requests) > 0 && strings.Contains(requests[len(requests)-1].Text(), args[0])
				if sent == negated {
					ts.Fatalf("sent %q: %v", args[0], sent)
				}
			},
		},
	})
}

// ask calls consult_gemini, whatever comes of it.
func ask(c *testbed.Client, args string) consult.Result {
	return testbed.Call[consult.Result](c, "consult_gemini", args)
}

// answered calls consult_gemini, and ends the test unless it succeeds.
func answered(t testing.TB, c *testbed.Client, args string) consult.Result {
	t.Helper()
	result := ask(c, args)
	if result.Status != "success" {
		t.Fatalf("%.200s: status %s: %+v", args, result.Status, result.Error)
	}
	return result
}

// refused calls consult_gemini, and ends the test unless it fails with kind and a hint.
func refused(t testing.TB, c *testbed.Client, args string, kind fault.Kind) consult.Result {
	t.Helper()
	result := ask(c, args)
	if result.Error == nil || result.Error.Kind != kind || result.Error.Hint == "" || result.Response != "" {
		t.Fatalf("%.200s: got %+v and %.100q, want the error %s with a hint", args, result.Error, result.Response, kind)
	}
	return result
}

func wantIn(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%.200q is not in %.2000q", want, text)
		}
	}
}

func wantNotIn(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%.200q is in %.2000q", bad, text)
		}
	}
}

var update = flag.Bool("update", false, "rewrite the files that are generated from the code")

// golden checks that a generated file is up to date.
func golden(t testing.TB, path, want string) {
	t.Helper()
	if *update {
		testbed.Must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is out of date: run go test ./e2e -run %s -update", path, t.Name())
	}
}

func notes(result consult.Result) string { return strings.Join(result.Notes, "\n") }

// userSettings is the user's settings folder in the bed's home.
func userSettings(b *testbed.Bed) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(b.Home, "Library", "Application Support", "gemini-consult")
	}
	return filepath.Join(b.Home, ".config", "gemini-consult")
}
