// Package testbed runs the built program and the real Gemini CLI for tests. Call
// [New] for a scratch home, project and stand-in API, then [Bed.Run],
// [Bed.Stdio] or [Bed.HTTP].
//
// Nothing of the machine's own environment, home or keys reaches a child.
package testbed

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/standin"
)

// Key is the API key that children get.
const Key = "dummy-key-for-tests"

// Patience is how long a test waits for what should be quick, on a busy machine.
const Patience = 90 * time.Second

// A Bed holds one test's scratch folders, environment and stand-in API.
type Bed struct {
	T                          testing.TB
	Home, Project, State, Temp string
	API                        *standin.Server
	// Env is the whole environment of a child. The limiter is off.
	Env []string

	mu       sync.Mutex
	script   standin.Script
	requests []*standin.Request
	calls    int
}

// New returns a bed whose model agrees with everything.
func New(t testing.TB) *Bed {
	t.Helper()
	// t.TempDir is not used, because its name may contain a comma or look like a secret.
	dir, err := os.MkdirTemp("", "bed")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	Must(t, err)
	b := &Bed{
		T: t, Home: filepath.Join(dir, "home"), Project: filepath.Join(dir, "project"),
		State: filepath.Join(dir, "state"), Temp: filepath.Join(dir, "tmp"),
	}
	for _, folder := range []string{b.Home, b.Project, b.Temp} {
		Must(t, os.Mkdir(folder, 0o755))
	}
	b.Say(Opinion("The stand-in agrees.", `{"agreement":"agree","confidence":"high","recommendation":"Go ahead."}`))
	b.API, err = standin.Start(b.Answer)
	Must(t, err)
	t.Cleanup(func() { _ = b.API.Close() })

	path := []string{filepath.Dir(CLI(t))}
	for _, tool := range []string{"node", "git", "sh"} {
		found, err := exec.LookPath(tool)
		Must(t, err)
		path = append(path, filepath.Dir(found))
	}
	b.Env = []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)), "HOME=" + b.Home, "TMPDIR=" + b.Temp,
		"GEMINI_API_KEY=" + Key, "GOOGLE_GEMINI_BASE_URL=" + b.API.URL, "GEMINI_STATE_DIR=" + b.State,
		"GEMINI_RATE_LIMIT=0", "GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
	return b
}

// Setenv sets KEY=value pairs for later children. A bare KEY is removed.
func (b *Bed) Setenv(pairs ...string) {
	for _, pair := range pairs {
		key, _, set := strings.Cut(pair, "=")
		b.Env = slices.DeleteFunc(slices.Clone(b.Env), func(old string) bool { return strings.HasPrefix(old, key+"=") })
		if set {
			b.Env = append(b.Env, pair)
		}
	}
}

// Write makes a file, at a path that is absolute or relative to the project, and returns its path.
func (b *Bed) Write(path, content string) string {
	b.T.Helper()
	return Write(b.T, paths.From(b.Project, path), content)
}

// Write makes a file and its folders, and returns its path. A file that starts with "#!" is executable.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	// A child that is forked now would inherit the open file, and running the script would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)))
	return path
}

// Git runs git in the project. The command must succeed.
func (b *Bed) Git(args ...string) {
	b.T.Helper()
	MustGit(b.T, b.Project, args...)
}

// Git runs git in dir, without the machine's settings, and returns its standard output.
func Git(dir string, args ...string) (string, error) {
	// Without HOME, git reads no user's file.
	env := []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	// Garbage collection would go on in the background, while the test removes the folder.
	return run(dir, env, "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com",
		"-c", "init.defaultBranch=main", "-c", "gc.auto=0"}, args...)...)
}

// Opinion is an answer that ends in a JSON block.
func Opinion(prose, block string) string { return prose + "\n\n```json\n" + block + "\n```" }

// Script sets how the model answers from now on, and forgets the earlier requests.
func (b *Bed) Script(script standin.Script) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.script, b.requests = script, nil
}

// Say scripts one answer to everything.
func (b *Bed) Say(text string) { b.Replies(standin.Reply{Text: text}) }

// Replies scripts the next replies in turn. The last one repeats.
func (b *Bed) Replies(replies ...standin.Reply) {
	var next atomic.Int64
	b.Script(func(*standin.Request) standin.Reply { return replies[min(int(next.Add(1)), len(replies))-1] })
}

// Answer records a request, and returns the script's reply to it.
func (b *Bed) Answer(request *standin.Request) standin.Reply {
	// The check of a key is neither scripted nor counted. A key that starts with "wrong" is refused.
	if strings.HasSuffix(request.URL, "/models?pageSize=1000") {
		if strings.HasPrefix(request.Key, "wrong") {
			return standin.Fail(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.")
		}
		return standin.JSON(200,
			`{"models":[{"name":"models/gemini-9","supportedGenerationMethods":["generateContent"]}]}`)
	}
	b.mu.Lock()
	// Old requests are dropped, so that a long run does not fill memory.
	b.requests = append(b.requests[max(len(b.requests)-200, 0):], request)
	b.calls++
	script := b.script
	b.mu.Unlock()
	return script(request)
}

// Requests returns the last 200 or so requests that reached the API since the model was last scripted.
func (b *Bed) Requests() []*standin.Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// Calls counts all the requests that have reached the API.
func (b *Bed) Calls() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.calls
}

// Last returns the latest of the Requests.
func (b *Bed) Last() *standin.Request {
	b.T.Helper()
	requests := b.Requests()
	if len(requests) == 0 {
		b.T.Fatal("nothing reached the API")
	}
	return requests[len(requests)-1]
}

// Command prepares gemini-consult to run in the project.
func (b *Bed) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.T.Context(), Binary(b.T), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.Project, b.Env, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs gemini-consult to its end.
func (b *Bed) Run(stdin string, args ...string) Output {
	b.T.Helper()
	return b.Finish(b.Command(args...), stdin)
}

// Finish runs any command to its end.
func (b *Bed) Finish(cmd *exec.Cmd, stdin string) Output {
	b.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
		b.T.Fatal(err)
	}
	checkRace(b.T, stderr.String())
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func checkRace(t testing.TB, stderr string) {
	t.Helper()
	if strings.Contains(stderr, "DATA RACE") || strings.Contains(stderr, "\ngoroutine ") {
		t.Errorf("the program raced or crashed:\n%s", stderr)
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Decode reads JSON, or ends the test.
func Decode[T any](t testing.TB, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000q", err, text)
	}
	return value
}

// JSON encodes a value, to build arguments from text that needs quoting.
func JSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// Eventually waits until done reports true, or ends the test.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for started := time.Now(); !done(); time.Sleep(time.Since(started) / 20) {
		if time.Since(started) > Patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
