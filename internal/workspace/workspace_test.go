package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// layout makes a project with a worktree, a repository inside it and two other folders, and returns their paths.
func layout(t *testing.T) (repo *reviewtest.Repo, at func(name string) string) {
	repo = reviewtest.NewRepo(t).Write("backend/a.go", "package a\n")
	repo.Commit("first")
	outside := t.TempDir()
	t.Setenv("HOME", filepath.Join(outside, "home"))
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(outside, "home"))
	repo.Git("worktree", "add", "-q", filepath.Join(outside, "tree"))
	repo.Git("init", "-q", "inner")
	repo.Git("init", "-q", filepath.Join(outside, "home", "app"))
	for _, dir := range []string{"added/sub", "other", "home/app/src"} {
		testbed.Must(t, os.MkdirAll(filepath.Join(outside, dir), 0o700))
	}
	return repo, func(name string) string {
		if rest, ok := strings.CutPrefix(name, "project"); ok {
			return repo.Dir + rest
		}
		if name == "" {
			return ""
		}
		return filepath.Join(outside, name)
	}
}

func TestTheRootIsTheNearestPermittedOne(t *testing.T) {
	_, at := layout(t)
	for _, c := range []struct {
		project, dir, want string
		named, remote      bool
	}{
		{project: "project", dir: "project/backend", want: "project"},
		{project: "project", dir: "tree/backend", want: "tree"},
		{project: "project", dir: "project/inner", want: "project/inner"},
		{project: "project", dir: "added/sub", want: "added"},
		{project: "project", dir: "other", want: "other"},
		{project: "project", dir: "other", remote: true, want: "project"},
		{project: "project", dir: "added", remote: true, want: "project"},
		{project: "project/backend", dir: "other", named: true, want: "project/backend"},
		{project: "project/backend", dir: "tree", named: true, want: "tree/backend"},
		{project: "project/backend", dir: "added/sub", named: true, want: "added"},
		{project: "home", dir: "home", want: ""},
		{project: "home", dir: "home/app/src", want: "home/app"},
		{project: "home", dir: "home/app/src", remote: true, want: ""},
	} {
		w := &workspace.Workspace{Project: at(c.project), StartDir: at(c.project), Named: c.named, Remote: c.remote}
		ctx := workspace.WithClient(t.Context(), workspace.Client{Opened: []string{at("added")}})
		p, err := w.Policy(ctx, workspace.Where{Dir: at(c.dir)})
		if err != nil || p.Root != at(c.want) || (p.NoFiles != nil) != (c.want == "") {
			t.Errorf("%+v gave %q, %v", c, p.Root, err)
		}
	}
	w := &workspace.Workspace{Project: at("project")}
	for root, allowed := range map[string]bool{"tree": true, "other": false, "home": false, "missing": false} {
		if _, err := w.Policy(t.Context(), workspace.Where{Root: at(root)}); (err == nil) != allowed {
			t.Errorf("naming %s gave %v", root, err)
		}
	}
}

func TestEveryFolderAroundTheCallerCanLimitIt(t *testing.T) {
	repo, at := layout(t)
	w := &workspace.Workspace{Project: repo.Dir, Sources: config.Sources{ProjectRoot: repo.Dir}}
	repo.Write("gemini-config.json", `{"include_history": false}`,
		"backend/gemini-config.json", `{"Explore": false, "auto_moments": ["plan"], "model": "pro", "timeout": "x"}`)
	p, err := w.Policy(t.Context(), workspace.Where{Dir: at("tree/backend")})
	if err != nil || p.Explore.Value || p.IncludeHistory.Value || len(p.AutoMoments.Value) != 1 ||
		p.Model.Value != "flash" {
		t.Errorf("got %+v, %v", p, err)
	}
	for content, kind := range map[string]fault.Kind{
		`{"enabled": "no"}`: fault.Disabled, `{"enabled": 7}`: fault.BadSettings,
	} {
		repo.Write("backend/gemini-config.json", content)
		if _, err := w.Policy(t.Context(), workspace.Where{Dir: at("project/backend")}); !fault.Is(err, kind) {
			t.Errorf("%s gave %v", content, err)
		}
	}
}

func TestTheToggleIsSharedByProcessesAndWorktrees(t *testing.T) {
	repo, at := layout(t)
	state := t.TempDir()
	process := func(root string) *workspace.Workspace {
		return &workspace.Workspace{Project: root, Sources: config.Sources{ProjectRoot: root}, StateDir: state}
	}
	isOn := func(root, dir string) bool {
		p, _ := process(root).Policy(t.Context(), workspace.Where{Dir: dir})
		on, err := process(root).AutoConsult(t.Context(), p)
		testbed.Must(t, err)
		return on
	}
	var flips sync.WaitGroup
	for range 7 {
		flips.Go(func() { _, _ = process(repo.Dir).SetAutoConsult(t.Context(), nil) })
	}
	flips.Wait()
	if isOn(at("tree"), "") || isOn(at("other"), repo.Dir) || !isOn(at("other"), "") {
		t.Error("seven flips should leave it off in the repository, and only there")
	}
	repo.Write("gemini-config.json", `{"auto_consult": false}`)
	if toggle, err := process(repo.Dir).SetAutoConsult(t.Context(), new(true)); err != nil || toggle.AutoConsult {
		t.Errorf("the toggle overrode the project: %+v, %v", toggle, err)
	}
}

func TestAnUnreadableToggleIsOffAndIsNotFlipped(t *testing.T) {
	repo, _ := layout(t)
	w := &workspace.Workspace{Project: repo.Dir, Sources: config.Sources{ProjectRoot: repo.Dir}, StateDir: t.TempDir()}
	// A folder in place of the first release's store cannot be read, even by root.
	testbed.Must(t, os.MkdirAll(history.New(w.StateDir, repo.Dir).Path(), 0o700))
	if toggle, err := w.SetAutoConsult(t.Context(), nil); err == nil || toggle.AutoConsult {
		t.Errorf("flipped: %+v, %v", toggle, err)
	}
	p, _ := w.Policy(t.Context(), workspace.Where{})
	if on, err := w.AutoConsult(t.Context(), p); on || err == nil {
		t.Errorf("got %v, %v", on, err)
	}
	if toggle, err := w.SetAutoConsult(t.Context(), new(true)); err != nil || !toggle.AutoConsult {
		t.Errorf("not set: %+v, %v", toggle, err)
	}
}
