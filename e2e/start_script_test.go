//go:build unix

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// scriptWorld is a checkout whose program only echoes, with an npm that only makes
// the file that a real one would: the script's own decisions are what is tested.
type scriptWorld struct {
	t       *testing.T
	dir     string
	goCache string
}

func newScriptWorld(t *testing.T) scriptWorld {
	script, err1 := os.ReadFile("../start-gemini-mcp.sh")
	goCache, err2 := exec.Command("go", "env", "GOCACHE").Output()
	dir, err3 := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	w := scriptWorld{t, dir, strings.TrimSpace(string(goCache))}
	w.write("my clone/start-gemini-mcp.sh", string(script))
	w.write("my clone/go.mod", "module echo\n")
	w.write("my clone/internal/engine/geminicli/pinned-version.txt", "0.10.0\n")
	w.write("my clone/main.go", `package main
import ("io"; "os")
func main() {
	dir, _ := os.Getwd()
	os.Stdout.WriteString(dir + "|" + os.Args[1] + "|")
	io.Copy(os.Stdout, os.Stdin)
}`)
	w.write("bin/npm", "#!/bin/sh\ncat; echo added; mkdir -p node_modules/.bin && cp \"$0\" node_modules/.bin/gemini\n")
	w.write("cli/bundle/gemini.js", "")
	w.write("cli/package.json", `{"version": "0.9.0"}`)
	if err := errors.Join(os.Symlink("../my clone/start-gemini-mcp.sh", dir+"/bin/start"),
		os.Symlink("../cli/bundle/gemini.js", dir+"/bin/gemini")); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w scriptWorld) write(name, text string) {
	path := filepath.Join(w.dir, name)
	old := time.Now().Add(-time.Hour)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755),
		os.Chtimes(path, old, old)); err != nil {
		w.t.Fatal(err)
	}
}

// start runs the script through a link, from another folder, and returns what it logged.
func (w scriptWorld) start(home string) string {
	var log strings.Builder
	cmd := exec.Command("bin/start", "a $b")
	cmd.Dir, cmd.Stdin, cmd.Stderr = w.dir, strings.NewReader("input"), &log
	cmd.Env = []string{
		"HOME=" + filepath.Join(w.dir, home), "GOCACHE=" + w.goCache, "PATH=" + w.dir + "/bin:" + os.Getenv("PATH"),
	}
	if out, err := cmd.Output(); err != nil || string(out) != w.dir+"|a $b|input" {
		w.t.Errorf("got %q, %v\n%s", out, err, &log)
	}
	return log.String()
}

func TestStartScript(t *testing.T) {
	t.Parallel()
	w := newScriptWorld(t)

	for _, dir := range []string{".config", "Library/Application Support"} {
		w.write("api home/"+dir+"/gemini-consult/gemini-config.json", `{"engine": "api"}`)
	}
	var logs [2]string
	var both sync.WaitGroup
	for i := range logs {
		both.Go(func() { logs[i] = w.start("home") })
	}
	both.Wait()
	if log := logs[0] + logs[1]; !strings.Contains(log, "installing Gemini CLI 0.10.0") ||
		strings.Contains(log, "could not") {
		t.Errorf("two first starts beside an older CLI logged %q", log)
	}
	if log := w.start("home"); log != "" {
		t.Errorf("a start with nothing to do logged %q", log)
	}

	if log := w.start("api home"); log != "" {
		t.Errorf("a start that needs no CLI logged %q", log)
	}

	w.write("cli/package.json", `{"version": "0.10.1"}`)
	if err := os.Chtimes(w.dir+"/my clone/main.go", time.Now(), time.Now()); err != nil {
		t.Fatal(err)
	}
	if log := w.start("other home"); log != "gemini-consult: building\n" {
		t.Errorf("a start after an edit, beside a newer CLI, logged %q", log)
	}
}
