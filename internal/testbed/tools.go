package testbed

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Root is the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Cache is the project's folder in the user's cache.
func Cache(t testing.TB) string {
	t.Helper()
	dir, err := os.UserCacheDir()
	Must(t, err)
	return filepath.Join(dir, "gemini-consult")
}

// CLI returns the path of the pinned Gemini CLI, installing it if need be.
// TEST_GEMINI_CLI_VERSION chooses another release.
func CLI(t testing.TB) string {
	t.Helper()
	version := os.Getenv("TEST_GEMINI_CLI_VERSION")
	if version == "" {
		pinned, err := os.ReadFile(filepath.Join(Root(), "internal", "engine", "geminicli", "pinned-version.txt"))
		Must(t, err)
		version = strings.TrimSpace(string(pinned))
	}
	return filepath.Join(NPM(t, "cli", "@google/gemini-cli", version), "node_modules", ".bin", "gemini")
}

// SkipIfShort skips a test that needs the network or Node.js, if go test was given -short.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the network or Node.js")
	}
}

var installing sync.Mutex

// NPM installs a package into the cache as name/version, unless it is there,
// and returns that prefix.
func NPM(t testing.TB, name, pkg, version string) string {
	t.Helper()
	SkipIfShort(t)
	installing.Lock()
	defer installing.Unlock()
	prefix := filepath.Join(Cache(t), name, version)
	if _, err := os.Stat(filepath.Join(prefix, "node_modules")); err == nil {
		return prefix
	}
	Must(t, os.MkdirAll(filepath.Dir(prefix), 0o755))
	// Other test binaries may install at the same time, so install in a scratch folder and rename it.
	scratch, err := os.MkdirTemp(filepath.Dir(prefix), ".install.")
	Must(t, err)
	defer os.RemoveAll(scratch)
	_, err = run(scratch, nil, "npm", "install", "--prefix", scratch,
		"--ignore-scripts", "--no-audit", "--no-fund", pkg+"@"+version)
	Must(t, err)
	if err := os.Rename(scratch, prefix); err != nil {
		_, err = os.Stat(filepath.Join(prefix, "node_modules"))
		Must(t, err)
	}
	return prefix
}

// run runs a tool in dir, and returns its standard output. With a nil env, the tool gets the test's environment.
func run(dir string, env []string, tool string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(output), err
}

// built is the program under test, which is built once for each test binary.
var built struct {
	once sync.Once
	dir  string
	err  error
}

// Binary returns the path of gemini-consult, with the race detector in it if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "gemini-consult-test-"); built.err != nil {
			return
		}
		env, options := append(os.Environ(), "CGO_ENABLED=0"), "-tags=nomsgpack"
		info, _ := debug.ReadBuildInfo()
		if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			env, options = nil, "-race"
		}
		_, built.err = run(Root(), env, "go", "build", "-buildvcs=false", options, "-o", built.dir)
	})
	Must(t, built.err)
	return filepath.Join(built.dir, "gemini-consult")
}

// Main runs the tests of a package that uses [Binary], and removes it after them.
// With -short it runs none, because the program needs Node.js.
func Main(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return
	}
	m.Run()
	_ = os.RemoveAll(built.dir) // This does nothing if no test built the program.
}
