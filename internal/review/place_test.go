package review

import (
	"fmt"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

// cart changes line 42, deletes the old line 70 and has "return err" three times.
func cart(t *testing.T) *rt.Repo {
	const again = "\treturn err"
	repo := rt.NewRepo(t).Write(
		"shop/cart.go", rt.Source(100, rt.Edits{20: again, 70: "\tcheckOwner()", 90: again}), "caller.go",
		"a()\nuseCart()\n")
	repo.Commit("first")
	return repo.Write("shop/cart.go",
		rt.Source(100, rt.Edits{20: again, 42: "\tsum := a / b", 43: again, 70: "", 90: again}))
}

func TestTheQuotePlacesAFinding(t *testing.T) {
	repo := cart(t)
	const file = "shop/cart.go"
	for _, test := range []struct {
		name, path  string
		line        int
		quote, want string
	}{
		{"right", file, 42, "sum := a / b", "diff shop/cart.go:42"},
		{"says 22", file, 22, "sum := a / b", "diff shop/cart.go:42"},
		{"no line", file, 0, "sum:=a/b", "diff shop/cart.go:42"},
		{"with its gutter", file, 1, "+42|\tsum := a / b\n+43|\treturn err", "diff shop/cart.go:42-43"},
		{"git's prefix", "b/" + file, 42, "a / b", "diff shop/cart.go:42"},
		{"base name", "cart.go", 42, "a / b", "diff shop/cart.go:42"},
		{"repeated, prefers the diff", file, 22, "return err", "diff shop/cart.go:43"},
		{"repeated, cited exactly", file, 20, "return err", "outside shop/cart.go:20"},
		{"context", file, 46, "step(46)", "diff shop/cart.go:46"},
		{"just off the diff", file, 47, "step(47)", "outside shop/cart.go:47"},
		{"partly on the diff", file, 45, "step(45)\nstep(46)\nstep(47)", "diff shop/cart.go:45-46"},
		{"deleted", file, 3, "checkOwner()", "deleted shop/cart.go:70"},
		{"deleted, with context", file, 69, "step(69)\ncheckOwner()\nstep(71)", "deleted shop/cart.go:70"},
		{"across both sides", file, 42, "step(43)\nsum := a / b", "diff shop/cart.go:42"},
		{"another file", "caller.go", 9, "useCart()", "outside caller.go:2"},
		{"invented code", file, 42, "sum := a * b", "unverified shop/cart.go:42"},
		{"no quote", file, 42, " ", "unverified shop/cart.go:42"},
		{"invented file", "nope.go", 1, "a / b", "unverified nope.go:1"},
		{"outside the project", "../x.go", 1, "a / b", "unverified ../x.go:1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := run(t, rt.Saying(rt.Bug(test.path, test.line, test.quote, "Wrong")),
				local(t, repo, change.Selection{}))
			f := append(result.Findings, result.Unverified...)[0]
			if got := fmt.Sprint(f.Place, " ", f.Where()); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if fails := result.Reaching(finding.Low) > 0; fails == (f.Place == finding.Nowhere) {
				t.Errorf("fails a build: %t", fails)
			}
			if first, _ := f.CurrentLines(); f.Place == finding.Deleted && first != 69 {
				t.Errorf("the deleted line is shown at %d", first)
			}
		})
	}
}

func TestOnlyAFittingSuggestionCanBeApplied(t *testing.T) {
	repo := cart(t)
	for _, test := range []struct {
		quote, suggestion, want string
		replaces                bool
	}{
		{"\tsum := a / b", "\tsum := div(a, b)", "\tsum := div(a, b)", true},
		{"sum := a / b", "sum := div(a, b)\n", "\tsum := div(a, b)", true},
		{"sum := a / b", "```go\n\tcheck(b)\n\tsum := a / b\n```", "\tcheck(b)\n\tsum := a / b", true},
		{"sum := a / b", "check(b)\nsum := a / b", "check(b)\nsum := a / b", false},
		{"a / b", "div(a, b)", "div(a, b)", false},
		{"step(46)\nstep(47)", "\tsteps()", "\tsteps()", false},
		{"\tcheckOwner()", "\tcheck()", "\tcheck()", false},
		{"sum := a / b", "sum := a / b", "", false},
	} {
		claim := rt.Bug("shop/cart.go", 42, test.quote, "Wrong")
		claim.Suggestion = test.suggestion
		f := run(t, rt.Saying(claim), local(t, repo, change.Selection{})).Findings[0]
		if f.Suggestion != test.want || f.Replaces != test.replaces {
			t.Errorf("%q for %q: got %q, %t", test.suggestion, test.quote, f.Suggestion, f.Replaces)
		}
	}
}

func TestAClaimWithNoPathIsPlacedByItsQuote(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", "shared()\n", "b.go", "shared()\nboom()\n")
	sloppy := rt.Bug("", 0, "boom()", "It explodes")
	sloppy.Severity = "CRITICAL"
	result := run(t, rt.Saying(sloppy, rt.Bug("", 1, "shared()", "In which?")), local(t, repo, change.Selection{}))
	has(t, result.Text(false), "b.go:2: critical", "1 unverified")
}

func TestAnUnchangedFileOfTheSameNameDoesNotTakeAFinding(t *testing.T) {
	repo := branch(t, "main.go", "old()\n").Write("cmd/main.go", "boom()\n")
	for quote, want := range map[string]string{
		"boom()": "cmd/main.go", "old()": "main.go", "old() // a remark": "main.go",
	} {
		found := run(t, rt.Saying(rt.Bug("main.go", 1, quote, "It explodes")), local(t, repo, uncommitted)).Findings
		if len(found) != 1 || found[0].Path != want {
			t.Errorf("%s: got %+v", quote, found)
		}
	}
}
