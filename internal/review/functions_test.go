package review

import (
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/redact"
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
	for _, c := range []*Change{local(t, repo, Selection{}), patch(t, repo.Dir, repo.Git("diff"))} {
		got := sent(t, c)
		has(t, got, "## a.go (modified)\n...\n 15|// total adds.\n", " 115|\tstep(100)\n 116|}\n", " 1|@cached", "last_in_python()", "## huge.js (modified)\n 1|function huge() {\n...\n 66|")
		lacks(t, got, "func other", "step(101)")
	}
}

func TestRelatedCodeAndRulesFollowTheChangedFiles(t *testing.T) {
	repo := rt.NewRepo(t).Write(
		".geminiignore", "private/\n", "private/p.py", "total('hush')\n", "other/AGENTS.md", "hush\n", "notes.md", "total(hush)\n",
		"REVIEW.md", "Review rule\n", ".gemini/styleguide.md", "Style rule\n", "shop/CLAUDE.md", "@../docs/money.md\n", "docs/money.md", "Money rule\n",
		"shop/cart.py", "def total(items):\n    return sum(items)\n\ndef dropped():\n    pass\n", "shop/tax.py", "def add_tax(amount):\n    pass\n",
		"main.py", "# total is hush\nprint(total(cart, '"+token+"'))\ndropped()\n", "tests/test_cart.py", "assert total([]) == 0\n")
	repo.Commit("first")
	c := local(t, repo.Write("shop/cart.py", "def total(items):\n    return add_tax(sum(items))\n"), Selection{})
	r := redact.New()
	w := c.window(c.rev, r)
	files, _, _, err := c.selectFiles(t.Context(), w)
	if err != nil {
		t.Fatal(err)
	}
	preface, _ := c.preface(t.Context(), r, "", files)
	got := preface + related(t.Context(), w.NewReader(nil), files)
	has(t, got, "Review rule", "Style rule", "From docs/money.md, for the files in shop/", "Uses of total:\n- main.py:2|print(total(cart, '[REDACTED",
		"Uses of dropped:\n- main.py:3|", "Definition of add_tax:\n- shop/tax.py:1|def add_tax(amount):", "Tests of total:\n- tests/test_cart.py:1|")
	lacks(t, got, "hush", token)
}
