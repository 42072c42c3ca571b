// Package reviewtest helps to test reviews: [NewRepo] makes a real repository,
// and a [Model] answers in Gemini's place.
package reviewtest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A Repo is a git repository in a temporary folder.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo returns a repository on the branch main, with no commit.
func NewRepo(t testing.TB) *Repo {
	r := &Repo{t.TempDir(), t}
	r.Git("init", "--quiet")
	return r
}

// Clone returns a clone made with the given options.
func (r *Repo) Clone(options ...string) *Repo {
	clone := &Repo{r.t.TempDir(), r.t}
	clone.Git(append(append([]string{"clone", "--quiet"}, options...), "file://"+filepath.ToSlash(r.Dir), ".")...)
	return clone
}

// Git runs a git command that must succeed, and returns what it printed.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return testbed.MustGit(r.t, r.Dir, args...)
}

// Write takes pairs of a path and its content.
func (r *Repo) Write(pairs ...string) *Repo {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		testbed.Write(r.t, filepath.Join(r.Dir, pairs[i]), pairs[i+1])
	}
	return r
}

// Commit commits everything and returns the commit's id.
func (r *Repo) Commit(message string) string {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", message)
	return r.ID("HEAD")
}

// ID returns the object that ref names.
func (r *Repo) ID(ref string) string { return strings.TrimSpace(r.Git("rev-parse", ref)) }

// Edits replaces lines by number. An empty string deletes the line.
type Edits map[int]string

// Source returns n distinct lines, from "\tstep(1)" on, after the edits.
func Source(n int, edits Edits) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		if text, edited := edits[i]; !edited {
			fmt.Fprintf(&b, "\tstep(%d)\n", i)
		} else if text != "" {
			b.WriteString(text + "\n")
		}
	}
	return b.String()
}

// WriteChange commits files of 500 lines and leaves a quarter of each rewritten,
// so that the uncommitted diff adds and deletes n lines in all.
func (r *Repo) WriteChange(n int) *Repo {
	write := func(verb string) {
		for file := range n / 250 {
			edits := Edits{}
			for line := 1; line <= 500; line++ {
				call := "loadItems"
				if line%100 < 25 {
					call = verb
				}
				edits[line] = fmt.Sprintf("\ttotal%d, err := cart.%s(ctx, order, %d)", line, call, file)
			}
			r.Write(fmt.Sprintf("shop/cart%d.go", file), Source(500, edits))
		}
	}
	write("sumPrices")
	r.Commit("Add the carts")
	write("sumCached")
	return r
}
