package access

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const canary = "CANARY-hidden-text"

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("CLAUDE_CONFIG_DIR", os.DevNull)
	os.Exit(m.Run())
}

// files maps names to contents. A content of "-> TARGET" makes a symlink.
type files map[string]string

func (f files) write(t testing.TB, root string) string {
	t.Helper()
	for name, content := range f {
		file := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(content), 0o644))
		}
	}
	return root
}

func (f files) folder(t testing.TB) string {
	t.Helper()
	return f.write(t, filepath.Join(t.TempDir(), "project"))
}

func (f files) repository(t testing.TB) string {
	t.Helper()
	return commit(t, f.folder(t))
}

func commit(t testing.TB, root string) string {
	t.Helper()
	runGit(t, root, "init", "-q")
	runGit(t, root, "add", "-A")
	runGit(t, root, "commit", "-qm", "change")
	return root
}

func runGit(t testing.TB, dir string, args ...string) {
	t.Helper()
	settings := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"}
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%.2000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("unwanted %q in:\n%.2000s", part, text)
		}
	}
}
