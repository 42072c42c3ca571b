package review

import (
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/change"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func TestChangedFunctionsAreShownWhole(t *testing.T) {
	write := func(repo *rt.Repo, edits rt.Edits) *rt.Repo {
		body := rt.Source(100, edits)
		return repo.Write(
			"a.go", "package a\n\nfunc other() {\n"+rt.Source(9, nil)+"}\n\n// total adds.\nfunc total() {\n"+body+"}\n",
			"a.py", "@cached\ndef total():\n"+body+"\tlast_in_python()\n",
			"huge.js", "function huge() {\n"+rt.Source(30, nil)+body+rt.Source(2000, nil)+"}\n")
	}
	repo := write(rt.NewRepo(t), nil)
	repo.Commit("first")
	write(repo, rt.Edits{50: ""})
	for _, c := range []*change.Change{local(t, repo, change.Selection{}), patch(t, repo.Dir, repo.Git("diff"))} {
		got := sent(t, c)
		has(t, got, "## a.go (modified)\n...\n 15|// total adds.\n", " 115|\tstep(100)\n 116|}\n", " 1|@cached", "last_in_python()", "## huge.js (modified)\n 1|function huge() {\n...\n 66|")
		lacks(t, got, "func other", "step(101)")
	}
}

func TestRulesFollowTheChangedFiles(t *testing.T) {
	repo := rt.NewRepo(t).Write("other/AGENTS.md", "hush\n", "REVIEW.md", "Review rule\n", ".gemini/styleguide.md", "Style rule\n",
		"shop/CLAUDE.md", "@../docs/money.md\n", "docs/money.md", "Money rule\n")
	repo.Commit("first")
	got := sent(t, local(t, repo.Write("shop/cart.py", "total = 1\n", "shop/"+token+".py", "a = 1\n"), change.Selection{}))
	has(t, got, "Review rule", "Style rule", "From docs/money.md, for the files in shop/", "## shop/[REDACTED")
	lacks(t, got, "hush", token)
}
