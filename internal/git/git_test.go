package git

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// repository makes a repository in which a.txt has an uncommitted change, then runs script in it.
func repository(t *testing.T, script string) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", `git init -q; echo old >a.txt; git add a.txt
		git -c user.name=Test -c user.email=test@example.com commit -qm first; echo new >a.txt; `+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func TestSettingsRunNothingAndChangeNothing(t *testing.T) {
	want, err := Run(t.Context(), repository(t, ""), "diff")
	if err != nil || !strings.Contains(string(want), "+new") {
		t.Fatalf("%s, %v", want, err)
	}
	dir := repository(t, `echo '* filter=a=b' >.gitattributes
		for key in core.fsmonitor core.pager filter.a=b.clean filter.a=b.process
		do git config $key 'touch ran; false'; done
		for key in filter.a=b.required diff.noprefix diff.mnemonicPrefix; do git config $key true; done
		git config color.ui always; git config diff.orderFile missing`)
	t.Setenv("GIT_DIR", "elsewhere")
	t.Setenv("GIT_INDEX_FILE", "elsewhere")
	t.Setenv("GIT_EXTERNAL_DIFF", "touch ran")
	if got, err := Run(t.Context(), dir, "diff"); err != nil || string(got) != string(want) {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("a setting ran a program")
	}
}

func TestAHookKeepsItsIndex(t *testing.T) {
	dir := repository(t, "GIT_INDEX_FILE=.git/next git add a.txt; mkdir sub")
	t.Chdir(dir)
	t.Setenv("GIT_INDEX_FILE", ".git/next")
	if got, err := Run(t.Context(), dir, "show", ":a.txt"); err != nil || string(got) != "new\n" {
		t.Errorf("got %q, %v", got, err)
	}
	index, err := gitFile(t.Context(), filepath.Join(dir, "sub"), "index")
	check(t, index, err, filepath.Join(dir, ".git", "next"))
}

func TestErrors(t *testing.T) {
	dir := repository(t, "")
	_, err := Run(t.Context(), dir, "ls-tree", "no-such-ref")
	if _, ok := errors.AsType[*exec.ExitError](err); !ok || !strings.Contains(err.Error(), "no-such-ref") {
		t.Errorf("got %v, want git's message and its exit status", err)
	}
	t.Setenv("PATH", "")
	_, err = Run(t.Context(), dir, "ls-files")
	if err == nil || !strings.Contains(fault.From(err).Hint, "install git") {
		t.Errorf("got %v, want a hint to install git", err)
	}
}

func TestTopLevel(t *testing.T) {
	dir := repository(t, "mkdir -p a/b/.git; ln -s a/b link; git worktree add -q tree")
	for from, want := range map[string]string{".": ".", "a/b": ".", "link": ".", "tree": "tree"} {
		if got, ok := TopLevel(filepath.Join(dir, from)); !ok || got != filepath.Join(dir, want) {
			t.Errorf("TopLevel(%s) = %s, %v", from, got, ok)
		}
	}
	if got, ok := TopLevel(t.TempDir()); ok {
		t.Errorf("found a repository at %s", got)
	}
}
