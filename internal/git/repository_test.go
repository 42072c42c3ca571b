package git

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// commit is the start of a script that can commit everything with "commit MESSAGE".
const commit = `commit() { git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm "$1"; }; `

// check compares a result, as fmt.Sprint prints it, with want.
func check(t *testing.T, got any, err error, want string) {
	t.Helper()
	if err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %q, %v, want %q", fmt.Sprint(got), err, want)
	}
}

func mustCommit(t *testing.T, dir, ref string) string {
	t.Helper()
	id, err := Commit(t.Context(), dir, ref)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestPatch(t *testing.T) {
	dir := repository(t, commit+`seq 50 >moved.txt; echo x >gone.txt; echo '*.log' >.gitignore; commit second
		mv moved.txt here.txt; git rm -q gone.txt; echo y >'é.txt'; echo z >out.log; ln -s a.txt link`)
	for c, want := range map[[2]string]string{
		{"HEAD", WorkTree}: "[gone.txt here.txt link é.txt]",
		{"HEAD", Index}:    "[gone.txt]",
		{"HEAD~", "HEAD"}:  "[.gitignore a.txt gone.txt moved.txt]",
	} {
		patch, _, err := Comparison{Dir: dir, From: c[0], To: c[1]}.Patch(t.Context())
		var got []string
		for _, header := range regexp.MustCompile(`(?m)^diff --git .* b/(.*)`).FindAllStringSubmatch(string(patch),
			-1) {
			got = append(got, header[1])
		}
		check(t, got, err, want)
	}
	staged, err := Run(t.Context(), dir, "diff", "--cached", "--name-only")
	check(t, string(staged), err, "gone.txt\n")
}

func TestSafeDirectoryIsTakenFromTheEnvironment(t *testing.T) {
	dir := repository(t, commit)
	for _, variables := range []string{
		"GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=diff.noprefix GIT_CONFIG_VALUE_0=true " +
			"GIT_CONFIG_KEY_1=Safe.Directory GIT_CONFIG_VALUE_1=" + dir,
		"GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=*",
		"GIT_CONFIG_COUNT=0 GIT_CONFIG_PARAMETERS='safe.directory=*'",
	} {
		for _, variable := range strings.Fields(variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		stranger := runner{dir: dir, env: []string{"GIT_TEST_ASSUME_DIFFERENT_OWNER=1"}}
		out, err := stranger.run(t.Context(), nil, "config", "--local", "--get", "core.bare")
		check(t, string(out), err, "false\n")
		out, err = Run(t.Context(), dir, "config", "diff.noprefix")
		check(t, string(out), err, "false\n")
	}
}

func TestAPartialCloneDownloadsOnlyIfThatRunsNoProgramOfItsOwn(t *testing.T) {
	dir := repository(t, commit+`seq 50 >b.txt; commit second; git mv b.txt c.txt; echo 51 >>c.txt; commit third
		git config uploadpack.allowFilter true
		for clone in plain rigged; do git clone -q --filter=blob:none --no-checkout "file://$PWD" $clone; done
		git -C rigged config core.sshCommand false`)
	c := Comparison{Dir: filepath.Join(dir, "plain"), From: "HEAD~", To: "HEAD"}
	if _, _, err := c.Patch(t.Context()); err == nil {
		t.Error("files were downloaded without Download")
	}
	c.Download = true
	patch, _, err := c.Patch(t.Context())
	check(t, strings.Count(string(patch), "diff --git"), err, "1")
	c.Dir = filepath.Join(dir, "rigged")
	if _, _, err := c.Patch(t.Context()); err == nil || !strings.Contains(err.Error(), "core.sshcommand") {
		t.Errorf("got %v, want a refusal that names the setting", err)
	}
}

func TestRevisions(t *testing.T) {
	ctx := t.Context()
	dir := repository(t, commit+`git branch base; commit second; echo b >b.txt; commit third; git init -q empty`)
	for _, bad := range []string{"missing", "base..HEAD", "--all", "^HEAD"} {
		if id, err := Commit(ctx, dir, bad); !fault.Is(err, fault.BadDiff) {
			t.Errorf("Commit(%q) = %q, %v", bad, id, err)
		}
	}
	head, err := Head(ctx, filepath.Join(dir, "empty"))
	check(t, head, err, "4b825dc642cb6eb9a060e54bf8d69288fbee4904")
	messages, err := Messages(ctx, dir, "base", "HEAD")
	check(t, strings.Fields(messages), err, "[second third]")
	content, err := Blob(ctx, dir, "base:a.txt")
	check(t, string(content), err, "old\n")
}

func TestMergeBase(t *testing.T) {
	dir := repository(t, commit+`git branch start; git checkout -qb left; commit left
		git checkout -qb right start; echo b >b.txt; commit right; git checkout -q --orphan apart; commit apart
		git clone -q --depth=1 --no-single-branch "file://$PWD" shallow`)
	id, err := MergeBase(t.Context(), dir, "left", "right")
	check(t, id, err, mustCommit(t, dir, "start"))
	_, err = MergeBase(t.Context(), dir, "left", "apart")
	if err == nil || !strings.Contains(err.Error(), "no history") {
		t.Errorf("unrelated branches gave %v", err)
	}
	_, err = MergeBase(t.Context(), filepath.Join(dir, "shallow"), "origin/left", "origin/right")
	if err == nil || !strings.Contains(err.Error(), "too shallow") {
		t.Errorf("a shallow clone gave %v", err)
	}
}

func TestAttributes(t *testing.T) {
	dir := repository(t, commit+`echo 'a.txt generated' >.gitattributes; commit second
		printf 'b.txt generated filter=crypt\nc.txt filter=unconfigured\n' >.gitattributes
		git config filter.crypt.clean false`)
	paths := []string{"a.txt", "b.txt", "c.txt"}
	for rev, want := range map[string]string{
		"HEAD": "map[a.txt:set]", Index: "map[a.txt:set]", WorkTree: "map[b.txt:set]",
	} {
		marked, err := Marked(t.Context(), dir, rev, paths, "generated")
		check(t, marked, err, want)
	}
	filters, err := Filters(t.Context(), dir, paths)
	check(t, filters, err, "map[b.txt:crypt c.txt:unconfigured]")

	dir = repository(t, `echo '* filter=crypt' >.gitattributes`)
	filters, err = Filters(t.Context(), dir, []string{`"q"`, "-n", ":(top)x", "a\nb"})
	check(t, filters, err, "map[\"q\":crypt -n:crypt :(top)x:crypt a\nb:crypt]")
}

func TestWorkingFiles(t *testing.T) {
	dir := repository(t, commit+`echo '*.log' >.gitignore
		for sub in clean dirty; do git init -q $sub; (cd $sub; echo s >s.txt; commit first); done
		commit second; echo changed >dirty/s.txt; echo x >out.log; echo y >new.txt`)
	known, err := Known(t.Context(), dir)
	slices.Sort(known)
	check(t, known, err, "[.gitignore a.txt clean dirty new.txt]")
	modified, err := ModifiedSubmodules(t.Context(), dir, nil)
	check(t, modified, err, "[dirty]")
	for name, want := range map[string]bool{"out.log": true, "missing.log": false, "new.txt": false} {
		if got := Ignored(t.Context(), dir, name); got != want {
			t.Errorf("Ignored(%s) = %v", name, got)
		}
	}
}

func TestWorktrees(t *testing.T) {
	dir := repository(t, `git worktree add -q tree; git worktree add -q replaced; rm -r replaced; git init -q replaced`)
	tree := filepath.Join(dir, "tree")
	check(t, MainWorktree(tree), nil, dir)
	check(t, Worktrees(tree), nil, fmt.Sprint([]string{dir, tree}))
}

func TestScratch(t *testing.T) {
	dir := repository(t, "mkdir sub")
	head, bare := mustCommit(t, dir, "HEAD"), t.TempDir()
	if out, err := exec.Command("git", "clone", "--bare", dir, bare).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer it's me" {
			t.Errorf("the authorization was %q", got)
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()

	for how, fill := range map[string]func(*Scratch) bool{
		"borrowed":                   func(s *Scratch) bool { return s.Borrow(t.Context(), dir, head) },
		"borrowed from a subfolder":  func(s *Scratch) bool { return s.Borrow(t.Context(), dir+"/sub", head) },
		"borrowed from a bare clone": func(s *Scratch) bool { return s.Borrow(t.Context(), bare, head) },
		"fetched": func(s *Scratch) bool {
			return s.Fetch(t.Context(), server.URL+"/.git", "Bearer it's me", head) == nil
		},
	} {
		scratch, err := NewScratch(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer scratch.Close()
		if scratch.Borrow(t.Context(), dir, strings.Repeat("1", 40)) || !fill(scratch) {
			t.Fatalf("the commit was not %s, or a missing one was borrowed", how)
		}
		content, err := Blob(t.Context(), scratch.Dir, head+":a.txt")
		check(t, string(content), err, "old\n")
	}
}

func TestAPatchOfRenamesLeavesOutUnchangedLines(t *testing.T) {
	dir := repository(t, commit+`seq 5000 >old.csv; commit second; mv old.csv new.csv; echo x >>new.csv; commit third`)
	patch, _, err := Comparison{Dir: dir, From: "HEAD~", To: "HEAD", Paths: []string{"src"}, Renames: true}.
		Patch(t.Context())
	if err != nil || len(patch) > 1000 || !regexp.MustCompile(`rename to new\.csv`).Match(patch) {
		t.Errorf("got %v and %d bytes: %.300s", err, len(patch), patch)
	}
}
