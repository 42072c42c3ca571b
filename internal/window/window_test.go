package window

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func guarded() files {
	return files{
		"main.go": "package main\n", ".env.example": "NAME=\n", "alias.go": "-> main.go",
		".gitignore": "*.log\nbuild/\n", ".geminiignore": "private/\n*.csv\n!open.csv\n",
		"open.csv": "a,b\n", "sub/.geminiignore": "draft.md\n", "sub/.gitignore": "!*.csv\n",

		".env": canary, "sub/.ENV.local": canary, "deploy.pem": canary, ".ssh/config": canary,
		"run.log": canary, "build/out.txt": canary,
		"private/plan.md": canary, "sub/people.csv": canary, "sub/draft.md": canary, ":(top)odd.csv": canary,
		"../outside.txt": canary, "out.txt": "-> ../outside.txt", "up": "-> ..",
		"to-env.txt": "-> .env", "to-log.txt": "-> run.log", "to-plan.txt": "-> private/plan.md",
		"to-private": "-> private", "to-git": "-> .git", "loop": "-> loop",
	}
}

func TestHiddenFilesStayHiddenOnEveryRoute(t *testing.T) {
	repository := guarded().Repository(t)
	files{".git/note": canary}.Write(t, repository)
	for name, w := range map[string]*Window{
		"repository":   Folder(repository, redact.New()),
		"plain folder": Folder(guarded().Folder(t), redact.New()),
		"revision":     Revision(repository, "HEAD", "", "HEAD", redact.New()),
		"index":        Revision(repository, ":", "", "", redact.New()),
	} {
		t.Run(name, func(t *testing.T) {
			defer w.Close()
			v := w.NewReader(nil)
			paths := []string{"up/outside.txt", "to-private/plan.md", ".git/note", "to-git/note", "sub/../.env",
				"PRIVATE/plan.md",
				filepath.Join(w.root, "../outside.txt"), filepath.Join(w.root,
					"out.txt"), "loop", "out.txt", "to-env.txt", "to-log.txt", "to-plan.txt"}
			for path, content := range guarded() {
				if content == canary {
					paths = append(paths, path)
				}
			}
			for _, path := range paths {
				if got := use(v, readArgs{Path: path}); !strings.HasPrefix(got, "error: ") {
					t.Errorf("read_file %s: %s", path, got)
				}
				if _, err := w.Text(t.Context(), path); err == nil {
					t.Errorf("Text read %s", path)
				}
				if _, ok := v.Check(t.Context(), path, 1, canary, true); ok {
					t.Errorf("Check confirmed the content of %s", path)
				}
				if path != "run.log" && path != "build/out.txt" {
					if _, err := v.Attach(t.Context(), Files{Required: []string{path}}); err == nil {
						t.Errorf("Attach read %s", path)
					}
				}
			}
			equal(t, use(v, searchArgs{Pattern: "CANARY"}), "No lines match.\n")
			equal(t, use(v, listArgs{}),
				".env.example\n.geminiignore\n.gitignore\nalias.go\nmain.go\nopen.csv\n"+
					"sub/.geminiignore\nsub/.gitignore\n")
			equal(t, len(v.FilesRead()), 0)
			contains(t, use(v, readArgs{Path: "alias.go"}), "1| package main")
			lacks(t, attach(t, v, ".", "**/*"), canary)
		})
	}
}

func TestRefusalsGiveTheirReason(t *testing.T) {
	v := newReader(guarded().Repository(t))
	for path, want := range map[string]string{
		".env":            ".env is a credential file",
		"run.log":         "run.log is ignored by git, or its name differs in case",
		"private/plan.md": "private/plan.md is ignored by .geminiignore",
		".git/config":     ".git/config is git's own data",
		"out.txt":         "out.txt leads outside the project",
		"to-env.txt":      "to-env.txt leads to .env, which is a credential file",
		"sub":             "sub is a folder",
		"main.go/x":       "main.go/x does not exist",
		"a\nb":            `"a\nb" does not exist`,
	} {
		equal(t, use(v, readArgs{Path: path}), "error: "+want)
	}
}

func TestRootBelowTheTopKeepsTheRulesAboveIt(t *testing.T) {
	top := files{
		".gitignore": "*.log\n", ".geminiignore": "/app/notes.md\n", "other.go": canary,
		"app/main.go": "package main\n", "app/run.log": canary, "app/notes.md": canary, "app/up.go": "-> ../other.go",
	}.Repository(t)
	root := filepath.Join(top, "app")
	for _, w := range []*Window{
		Folder(root, redact.New()), Revision(root, "HEAD", "", "HEAD", redact.New()),
		Revision(root, ":", "", ":", redact.New()),
	} {
		equal(t, use(w.NewReader(nil), listArgs{}), "main.go\n")
		equal(t, use(w.NewReader(nil), searchArgs{Pattern: "."}), "main.go\n1| package main\n")
		w.Close()
	}
}

func TestInnerRepositoriesKeepTheirOwnRules(t *testing.T) {
	inner := files{".gitignore": "*.tmp\n", "lib.go": "package lib\n", "x.tmp": canary}
	root := files{"main.go": "package main\n", "gone.go": "x"}.Folder(t)
	testbed.Commit(t, inner.Write(t, filepath.Join(root, "module")))
	testbed.Commit(t, root)
	testbed.Commit(t, inner.Write(t, filepath.Join(root, "clone")))
	testbed.Must(t, os.Remove(filepath.Join(root, "gone.go")))

	equal(t, use(newReader(root), listArgs{Glob: "*.{go,tmp}"}), "clone/lib.go\nmain.go\nmodule/lib.go\n")
	lacks(t, attach(t, newReader(root), ".", "module"), canary)
	w := Revision(root, "HEAD", "", "", redact.New())
	defer w.Close()
	contains(t, use(w.NewReader(nil), readArgs{Path: "module/lib.go"}), "submodule")
}

func TestTheFilesAreListedOnceForAWindow(t *testing.T) {
	root := files{"a.txt": "one\n"}.Repository(t)
	w := Folder(root, redact.New())
	equal(t, use(w.NewReader(nil), listArgs{Glob: "*.txt"}), "a.txt\n")
	files{"b.txt": "two\n", ".geminiignore": "a.txt\n"}.Write(t, root)
	equal(t, use(w.NewReader(nil), listArgs{Glob: "*.txt"}), "a.txt\n")
	equal(t, use(newReader(root), listArgs{Glob: "*.txt"}), "b.txt\n")
}

func TestRevisionTakesItsRulesFromTheBase(t *testing.T) {
	root := files{".geminiignore": "private.md\n", "private.md": canary, "a.go": "old\n"}.Repository(t)
	files{".geminiignore": "a.go\n", "a.go": "new\n", "big.txt": strings.Repeat("x", maxFileBytes+1)}.Write(t, root)
	testbed.Commit(t, root)
	files{"a.go": "uncommitted\n"}.Write(t, root)
	w := Revision(root, "HEAD", "", "HEAD~", redact.New())
	defer w.Close()

	_, err := w.Text(t.Context(), "big.txt")
	wantFault(t, err, fault.TooLarge, "big.txt")
	text, err := w.Text(t.Context(), "a.go")
	testbed.Must(t, err)
	equal(t, text, "new\n")
	closed, err := w.Rules().Hidden(t.Context(), []string{"a.go", "deleted/private.md", "../x", "/x"})
	testbed.Must(t, err)
	equal(t, len(closed), 1)
	equal(t, closed["deleted/private.md"].Reason, "is ignored by .geminiignore")
}

func TestUnreadableRulesCloseTheWindow(t *testing.T) {
	root := files{"a.go": canary, ".geminiignore": "-> missing"}.Repository(t)
	for _, w := range []*Window{
		Folder(root, redact.New()), Revision(root, "HEAD", "", "HEAD", redact.New()),
		Revision(root, "HEAD", "", "no-such-ref", redact.New()),
	} {
		v := w.NewReader(nil)
		contains(t, use(v, readArgs{Path: "a.go"}), "error: no file can be sent")
		contains(t, strings.Join(v.Notes(), ""), "could not look at the project")
		w.Close()
	}
}

func TestRulesAsWindowsSavesThem(t *testing.T) {
	for _, rules := range []string{"\ufeffa.md\r\n", "\xff\xfea\x00.\x00m\x00d\x00\r\x00\n\x00"} {
		contains(t, use(newReader(files{".geminiignore": rules, "a.md": canary}.Folder(t)), readArgs{Path: "a.md"}),
			"ignored by .geminiignore")
	}
}

func TestHomeAndTheWholeDiskAreNotExplored(t *testing.T) {
	home := files{"notes/a.txt": "hello\n"}.Folder(t)
	t.Setenv("HOME", home)
	for _, root := range []string{"/", home, filepath.Dir(home)} {
		wantFault(t, Folder(root, nil).Explorable(), fault.FileRefused, "not a project")
	}
	testbed.Must(t, Folder(filepath.Join(home, "notes"), nil).Explorable())

	v := newReader(home)
	contains(t, use(v, listArgs{}), "not a project")
	_, verified := v.Check(t.Context(), "notes/a.txt", 1, "hello", true)
	equal(t, verified, false)
	_, err := v.Attach(t.Context(), Files{Required: []string{"."}})
	wantFault(t, err, fault.FileRefused, "not a project")
	contains(t, attach(t, v, "notes"), "1| hello")
}

func TestWithoutGitOnlyNamedFilesAreRead(t *testing.T) {
	v := newReader(files{"a.txt": "hello\n"}.Folder(t))
	t.Setenv("PATH", "")
	contains(t, attach(t, v, "a.txt"), "1| hello")
	contains(t, use(v, listArgs{}), "error: ", `"git"`)
	contains(t, strings.Join(v.Notes(), ""), `"git"`)
}
