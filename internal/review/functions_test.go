package review

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/change"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func TestContextIsInProportionToTheChange(t *testing.T) {
	write := func(repo *rt.Repo, word string) *rt.Repo {
		short, heavy := rt.Source(50, rt.Edits{25: "\t" + word}), rt.Edits{}
		for i := range 25 {
			heavy[i+1], heavy[300-i] = "\t"+word, "\t"+word
		}
		return repo.Write(
			"a.go",
			"package a\n\nfunc other() {\n"+rt.Source(9, nil)+"}\n\n// total adds.\nfunc total() {\n"+short+"}\n",
			"a.py", "class A:\n def other():\n"+rt.Source(3, nil)+" @cached\n def total():\n"+short+"\tlast()\n",
			"heavy.js", "function heavy() {\n"+rt.Source(300, heavy)+"}\n",
			"import.js", "import "+word+"\n"+strings.Repeat("import other\n", 30),
			"long.js", "function long() {\n"+rt.Source(150, rt.Edits{100: "\t" + word})+"}\n")
	}
	repo := write(rt.NewRepo(t), "before")
	repo.Commit("first")
	write(repo, "after")
	for _, c := range []*change.Change{local(t, repo, change.Selection{}), patch(t, repo.Dir, repo.Git("diff"))} {
		got := sent(t, c)
		has(t, got, "## a.go (modified)\n...\n 15|// total adds.\n", " 66|\tstep(50)\n 67|}\n",
			" 1|class A:\n...\n 6| @cached", "last()", " 151|\tstep(150)\n 152|\tstep(151)\n", " 4|import other\n\n",
			"## long.js (modified)\n 1|function long() {\n...\n 93|")
		lacks(t, got, "other()")
	}
}

func TestRulesFollowTheChangedFiles(t *testing.T) {
	repo := rt.NewRepo(t).Write("other/AGENTS.md", "hush\n", "REVIEW.md", "Review rule\n", ".gemini/styleguide.md",
		"Style rule\n",
		"shop/CLAUDE.md", "@../docs/money.md\n", "docs/money.md", "Money rule\n")
	repo.Commit("first")
	got := sent(t,
		local(t, repo.Write("shop/cart.py", "total = 1\n", "shop/"+token+".py", "a = 1\n"), change.Selection{}))
	has(t, got, "Review rule", "Style rule", "From docs/money.md, for the files in shop/", "## shop/[REDACTED")
	lacks(t, got, "hush", token)
}
