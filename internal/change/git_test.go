package change_test

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// check compares the paths of a selection with want, and returns its diff and notes.
func check(t *testing.T, repo *rt.Repo, s change.Selection, want string) string {
	t.Helper()
	c, err := change.Local(t.Context(), repo.Dir, s)
	if err != nil {
		t.Fatal(err)
	}
	files, err := c.Files(t.Context(), access.New(access.Scope{Root: repo.Dir}), redact.New())
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	shown := c.Notes
	for _, f := range files {
		paths, shown = append(paths, f.Path), append(shown, f.Unified())
	}
	if got := strings.Join(paths, " "); got != want {
		t.Errorf("%+v: got %q, want %q", s, got, want)
	}
	return strings.Join(shown, "\n")
}

func TestOnlyTheBranchsOwnCommitsAreSelected(t *testing.T) {
	origin := rt.NewRepo(t).Write("a.go", "first\n")
	origin.Commit("first")
	repo := origin.Clone()
	origin.Write("colleague.go", "theirs\n").Commit("theirs")
	repo.Git("fetch", "--quiet")
	repo.Git("switch", "--quiet", "--create", "feature", "origin/main")
	check(t, repo, change.Selection{Base: "main"}, "")
	repo.Write("own.go", "ours\n").Commit("ours")
	check(t, repo, change.Selection{Base: "main"}, "own.go")
	if note := check(t, repo, change.Selection{}, ""); !strings.Contains(note, "use --base BRANCH") {
		t.Errorf("got %q", note)
	}
	repo.Write("draft.go", "draft\n")
	check(t, repo, change.Selection{Base: "main"}, "own.go")
	check(t, repo, change.Selection{Base: "main", Uncommitted: true}, "draft.go own.go")
	check(t, repo, change.Selection{Uncommitted: true}, "draft.go")

	// A local base that is ahead of its upstream counts too.
	repo.Git("branch", "--force", "--no-track", "main", "HEAD")
	repo.Commit("draft")
	check(t, repo, change.Selection{Base: "main"}, "draft.go")
}

func TestAMergeIsSelectedByWhatTheUserDidToIt(t *testing.T) {
	repo := rt.NewRepo(t).Write("conflict.go", "first\n", "both.go", rt.Source(30, nil))
	repo.Commit("first")
	repo.Git("switch", "--quiet", "--create", "feature")
	repo.Write("conflict.go", "ours\n", "both.go", rt.Source(30, rt.Edits{2: "ours"})).Commit("ours")
	repo.Git("switch", "--quiet", "main")
	repo.Write("conflict.go", "theirs\n", "both.go", rt.Source(30, rt.Edits{28: "theirs"}), "new.go", "theirs\n")
	repo.Commit("theirs")
	repo.Git("switch", "--quiet", "feature")
	if _, err := testbed.Git(repo.Dir, "merge", "main"); err == nil {
		t.Fatal("the merge should conflict")
	}
	staged := change.Selection{Staged: true}
	repo.Git("add", "--all")
	if diff := check(t, repo, staged, "both.go conflict.go new.go"); !strings.Contains(diff, "+<<<<<<<") {
		t.Errorf("staged conflict markers are hidden:\n%s", diff)
	}
	repo.Write("conflict.go", "resolved\n").Git("add", "--all")
	check(t, repo, staged, "conflict.go")
	check(t, repo, change.Selection{}, "conflict.go")
	repo.Git("rm", "--quiet", "--force", "new.go")
	check(t, repo, staged, "conflict.go new.go")
}

func TestAPathMayBeOnlyInGit(t *testing.T) {
	repo := rt.NewRepo(t).Write("kept/a.go", "a\n", "far/b.go", "b\n")
	repo.Commit("first")
	repo.Git("sparse-checkout", "set", "--cone", "kept")
	check(t, repo, change.Selection{Paths: []string{"far", "far/b.go"}}, "")
	if _, err := change.Local(t.Context(), repo.Dir, change.Selection{Paths: []string{"far/b"}}); err == nil {
		t.Error("a path that names nothing was accepted")
	}
}
