package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// Git is the judge of which lines take a comment, and of what lies between hunks.
func TestHunksAgreeWithGit(t *testing.T) {
	repo := rt.NewRepo(t)
	edits := rapid.MapOfN(rapid.IntRange(1, 60), rapid.SampledFrom([]string{"", "x", "x\ny"}), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		changed := rt.Source(60, edits.Draw(t, "edits"))
		repo.Write("old", rt.Source(60, nil), "new", changed)
		diff := func(context int) *change.File {
			// git diff exits with 1 when the files differ.
			text, _ := testbed.Git(repo.Dir, "diff", "--no-index", fmt.Sprint("-U", context), "old", "new")
			files, _, err := change.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			return files[0]
		}
		whole, usual := diff(1000), diff(3)
		if got := whole.Around(3); !slices.EqualFunc(got, usual.Hunks, slices.Equal) {
			t.Fatalf("around gave %v, git %v", got, usual.Hunks)
		}
		for _, content := range []string{changed, rt.Source(60, nil)} {
			widened := *usual
			if change.Widen(&widened, content); !slices.EqualFunc(widened.Hunks, whole.Hunks, slices.Equal) {
				t.Fatalf("widen gave %v, git %v", widened.Hunks, whole.Hunks)
			}
		}
	})
}

func TestOnlyWhatMayBeSentLeavesThePackage(t *testing.T) {
	const token = "ghp_" + "Zq81LmXw4Rt7Vb2Nc9Kd5Hs3Jf6Pg0YaUeIo"
	private := strings.Repeat("hush, this is private\n", 9)
	repo := rt.NewRepo(t).Write(".geminiignore", "private/\n", "private/a.md", private, "a.go", "old = '"+token+"'\n")
	repo.Commit("first")
	repo.Git("mv", "private/a.md", "moved.md")
	repo.Write("a.go", "one\ntwo = '"+token+"'\n", ".env", "hush = '"+token+"'\n", "a.pdf", "hush\n")
	repo.Git("add", "--all")
	local, err := change.Between(t.Context(), repo.Dir, "HEAD", git.WorkTree, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	patch, err := change.Patch(repo.Dir, strings.NewReader(repo.Git("diff", "--cached")))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []*change.Change{local, patch} {
		files, err := c.Files(t.Context(), access.New(access.Scope{Root: repo.Dir}), redact.New())
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range files {
			if all := fmt.Sprintf("%+v", *f); strings.Contains(all, "hush") || strings.Contains(all, token) {
				t.Errorf("got %s", all)
			}
			got = append(got, fmt.Sprintf("%s %q %d", f.Path, f.Withheld, len(f.Secrets)))
		}
		want := []string{`.env "credential file" 1`, `a.go "" 1`, `a.pdf "" 0`,
			`moved.md "ignored by .geminiignore (as private/a.md)" 0`}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

func TestAPatchThatDeletesARuleStillObeysIt(t *testing.T) {
	repo := rt.NewRepo(t).Write("private/.geminiignore", "*.md\n", "private/a.md", "hush\n")
	repo.Commit("first")
	repo.Git("rm", "-r", "private")
	c, err := change.Patch(repo.Dir, strings.NewReader(repo.Git("diff", "--cached", "--", "private/a.md")))
	if err != nil {
		t.Fatal(err)
	}
	files, err := c.Files(t.Context(), access.New(access.Scope{Root: repo.Dir}), redact.New())
	if err != nil || files[0].Withheld == "" {
		t.Errorf("got %+v, %v", files, err)
	}
}

func TestASecretThatAFilterFailedToEncryptIsFound(t *testing.T) {
	repo := rt.NewRepo(t).Write(".gitattributes", "keys.txt filter=git-crypt\n")
	repo.Commit("first")
	repo.Write("keys.txt", "token = 'ghp_"+"Zq81LmXw4Rt7Vb2Nc9Kd5Hs3Jf6Pg0YaUeIo'\n").Git("add", "--all")
	c, err := change.Local(t.Context(), repo.Dir, change.Selection{Staged: true})
	if err != nil {
		t.Fatal(err)
	}
	files, err := c.Files(t.Context(), access.New(access.Scope{Root: repo.Dir}), redact.New())
	if err != nil || files[0].Withheld == "" || len(files[0].Secrets) != 1 {
		t.Errorf("got %+v, %v", files, err)
	}
}

func TestOneLineOfAKeyIsRedactedInAPatchWithoutContext(t *testing.T) {
	const line = "Zq81LmXw4Rt7Vb2Nc9Kd5Hs3Jf6Pg0YaUeIo7Tr2Wx5Bn8Mk1Lp4Dc6Fv9Gh3Js"
	patch := "--- a/k.txt\n+++ b/k.txt\n@@ -7 +7 @@\n-A" + line + "\n+B" + line + "\n"
	c, err := change.Patch(t.TempDir(), strings.NewReader(patch))
	if err != nil {
		t.Fatal(err)
	}
	files, err := c.Files(t.Context(), access.New(access.Scope{Root: c.Root}), redact.New())
	if err != nil || strings.Count(files[0].Unified(), "[REDACTED:") != 2 {
		t.Errorf("got %+v, %v", files[0], err)
	}
}
