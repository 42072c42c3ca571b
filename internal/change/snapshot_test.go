package change_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
)

// A workTree is a repository that a test changes with shell commands.
type workTree struct {
	*testing.T
	dir string
}

func newWorkTree(t *testing.T, setUp string) workTree {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", t.TempDir())
	w := workTree{t, dir}
	w.run("git init -q -b main; git config user.name T; git config user.email t@example.com\n" + setUp)
	return w
}

func (w workTree) run(script string) {
	w.Helper()
	const helpers = "save() { git add -A; git commit -qm x; }; prepend() { echo $1 | cat - $2 >n; mv n $2; }\n"
	cmd := exec.Command("sh", "-ec", helpers+script)
	cmd.Dir = w.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (w workTree) snapshot(folder string) *change.Snapshot {
	root := filepath.Join(w.dir, folder)
	s, err := change.TakeSnapshot(w.Context(), root, access.New(access.Scope{Root: root, Use: access.Evidence}))
	if err != nil {
		w.Fatal(err)
	}
	return s
}

// turn returns the edits that a script makes.
func (w workTree) turn(script string) []change.Edit {
	start := w.snapshot(".")
	w.run(script)
	return w.editsSince(start, ".")
}

func (w workTree) editsSince(start *change.Snapshot, folder string) []change.Edit {
	edits, err := w.snapshot(folder).EditsSince(w.Context(), start)
	if err != nil {
		w.Fatal(err)
	}
	return edits
}

// sent lists each changed line that may be sent, as "FILE+LINE" or "FILE-LINE".
func (w workTree) sent(edits []change.Edit) string {
	c, err := change.Edited(w.Context(), w.dir, edits)
	if err != nil {
		w.Fatal(err)
	}
	files, err := c.Files(w.Context(), access.New(access.Scope{Root: w.dir, Use: access.Evidence}), redact.New())
	if err != nil {
		w.Fatal(err)
	}
	var lines []string
	for _, f := range files {
		for _, l := range slices.Concat(f.Around(0)...) {
			lines = append(lines, fmt.Sprintf("%s%c%s", f.Path, l.Mark(), l.Text))
		}
	}
	return strings.Join(lines, " ")
}

func TestEditsAreOnlyTheTurnsWork(t *testing.T) {
	const (
		base  = "seq 9 >a; seq 11 19 >b; save\n"
		other = base + "git checkout -qb other; echo theirs >>b; echo theirs >c; save; git checkout -q main\n"
	)
	for name, tt := range map[string]struct{ before, turn, want string }{
		"nothing":          {base + "echo user >>a; echo user >u", "touch a b u", ""},
		"shell edits":      {base, "echo x >>a; mkdir d; echo y >'d/é n'", "a+x d/é n+y"},
		"a commit":         {base, "echo x >>a; save; echo y >>a; git commit -qa --amend -m y", "a+x a+y"},
		"earlier work":     {base + "echo user >>a; echo user >u", "echo x >>a; save", "a+x"},
		"a deletion":       {base + "echo old >c; save", "rm c", ""},
		"a rename":         {base, "git mv a z; echo x >>z; save", "z+x"},
		"no commit yet":    {"echo user >a", "echo x >>a", "a+x"},
		"the first commit": {"echo user >a", "echo x >b; save", "b+x"},
		"a checkout":       {other, "git checkout -q other", ""},
		"then an edit":     {other, "git checkout -q other; echo x >>b", "b+x"},
		"a new branch":     {base, "echo x >>a; git checkout -qb new; save", "a+x"},
		"a pull":           {other, "echo x >>a; git pull -q --ff-only . other", "a+x"},
		"a rebase":         {other, "echo x >>a; save; git rebase -q other", "a+x"},
		"a merge":          {other, "echo x >>a; save; git merge -q --no-edit other; echo y >>c", "a+x c+y"},
		"an open merge":    {other + "echo user >>a; save", "git merge -q --no-commit other", ""},
		"a cherry-pick":    {other, "git cherry-pick other", ""},
		"a soft reset":     {base + "echo user >>a; save", "git reset -q --soft HEAD~", ""},
		"a commit, then a rebase over it": {
			other, "prepend x b; save; git rebase -q other", "b+x",
		},
		"a commit, then a merge over it": {
			other, "prepend x b; save; git merge -q --no-edit other; echo y >>b", "b+x b+y",
		},
		"earlier work, committed and rebased": {
			other + "prepend user b", "prepend x b; save; git rebase -q other", "b+x",
		},
		"a commit that is undone":  {base, "echo x >>a; save; git reset -q --soft HEAD~", "a+x"},
		"a commit that is dropped": {base, "echo x >>a; save; git reset -q --hard HEAD~", ""},
		"a soft reset and an edit": {
			base + "echo user >>a; save", "git reset -q --soft HEAD~; echo x | tee -a a >>b", "b+x",
		},
		"a stash applied to a newer file": {
			other + "prepend user b; git stash -q; git merge other", "git stash apply; echo x >>a", "a+x",
		},
		"a stash applied to a file that has lost a line": {
			base + "echo user >>a; git stash -q; seq 2 9 >a; save", "git stash apply; echo x >>b", "b+x",
		},
		"a stash applied with untracked files": {
			base + "echo user >u; git stash -qu", "git stash apply; echo x | tee -a u >>b", "b+x",
		},
		"a line that is put back": {base + "seq 8 >a", "seq 10 >a", "a+9 a+10"},
		"an edit beside a stash":  {base + "echo user >>a; git stash -q", "echo x >>a", "a+x"},
		"generated files":         {base, "echo x | tee go.sum >a.pb.go; save; echo x >yarn.lock", ""},
		"installed packages": {
			base, "echo x >z; sleep 0.05; mkdir node_modules; cd node_modules; seq 1500 | xargs touch", "z+x",
		},
		"no reflog": {
			other + "git config core.logAllRefUpdates false; rm -r .git/logs", "git merge other", "",
		},
		"a stash":       {base + "echo user >>a", "git stash -q", ""},
		"a stash pop":   {base + "echo user | tee u >>a; git stash -qu", "git stash pop; echo x >>a", "a+x"},
		"a stash apply": {base + "echo user >>a; git stash -q", "git stash apply; echo x >>b", "b+x"},
		"its own stash": {base, "echo x >>a; git stash -q; git stash pop", "a+x"},
		"CRLF": {
			base + "git config core.autocrlf true; rm a; git checkout a", `printf 'x\r\n' >>a`, "a+x",
		},
		"huge and binary":    {base, `seq 400000 >huge; printf 'a\0' >bin; mkfifo pipe; echo x >>a`, "a+x"},
		"many untracked":     {base + "mkdir m; cd m; seq 1500 | xargs touch -t 200001010000", "echo x >z", "z+x"},
		"another repository": {base, "git init -q sub; echo x >sub/a", ""},
		"no longer ignored": {
			base + "echo l >.gitignore; echo user >l; save; sleep 0.1", ">.gitignore", ".gitignore-l",
		},
		"no longer hidden": {
			base + "echo user | tee u >.geminiignore; echo u >>.geminiignore", "rm .geminiignore; echo x >>u", "",
		},
		"deleted with its rule": {base + "mkdir p; seq 5 >p/f; save; echo '*' >p/.geminiignore", "rm -r p", ""},
		"a stopped rebase":      {other + "echo user >>b; save", "git rebase other || true", ""},
		"a symlink":             {base, "ln -s a link", ""},
		"hidden":                {base + "echo b >.geminiignore", "echo x | tee .env a.new >>b", "a.new+x"},
		"moved from hiding":     {base + "echo b >.geminiignore", "mv b open", ""},
		"LFS":                   {base + "echo 'b filter=lfs' >.gitattributes; save", "echo x >>b", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkTree(t, tt.before)
			if got := w.sent(w.turn(tt.turn)); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestWorkBetweenTurnsIsLeftOut(t *testing.T) {
	w := newWorkTree(t, "seq 9 | tee a >b; save")
	edits := w.turn("echo first | tee -a a >>b")
	w.run("echo user >>a")
	edits = append(edits, w.turn("echo second >>a; seq 9 >b; echo mended >>b")...)
	if got, want := w.sent(edits), "a+first b+mended a+second"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEditsInOtherRoots(t *testing.T) {
	w := newWorkTree(t, "mkdir sub; seq 9 | tee a >sub/b; save")
	start, inFolder := w.snapshot("."), w.snapshot("sub")
	w.run("echo x | tee -a a >>sub/b; git worktree add -q tree; cd tree; echo y >>a; save")
	if edits := w.editsSince(inFolder, "sub"); len(edits) != 1 || edits[0].Path != "b" {
		t.Errorf("below the top: got %+v", edits)
	}
	if edits := w.editsSince(start, "tree"); len(edits) != 1 || !strings.HasSuffix(edits[0].After.Text, "9\ny\n") {
		t.Errorf("in a new worktree: got %+v", edits)
	}
	start.Time = start.Time.Add(time.Minute)
	if edits := w.editsSince(start, "tree"); edits != nil {
		t.Errorf("in an older worktree: got %+v", edits)
	}
}

func TestASnapshotWritesAndRunsNothing(t *testing.T) {
	w := newWorkTree(t, "echo '* filter=f' >.gitattributes; seq 9 >a; save; git config filter.f.clean 'touch ran'")
	files := func() map[string]string {
		contents := map[string]string{}
		_ = filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			contents[path] = string(data)
			return nil
		})
		return contents
	}
	start := w.snapshot(".")
	w.run("seq 9 | sort -r >a; echo KEY=1 >.env")
	before := files()
	w.sent(w.editsSince(start, "."))
	if !maps.Equal(before, files()) {
		t.Error("the repository was changed")
	}
	if copied := w.snapshot(".").Dirty[".env"]; copied.Text != "" {
		t.Errorf("a credential file was copied: %+v", copied)
	}
}
