package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func ranks(r *report.Report) string {
	var list []string
	for _, f := range r.Findings {
		list = append(list, fmt.Sprint(f.Rank, " ", f.Severity, " ", f.Title, f.Duplicates))
	}
	return strings.Join(list, "; ")
}

func bugs(titles ...string) (claims []rt.Claim) {
	for i, title := range titles {
		claims = append(claims, rt.Bug("shop/cart.go", 44+i, fmt.Sprintf("step(%d)", 44+i), title))
	}
	return claims
}

func TestTheSecondCallRanksAndCorrects(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("auth.go", `auth := "`+token+"\"\n")
	const want = "1 critical Possible secret added (github-pat)[]; 3 high Beta[]; 4 high Delta[]; " +
		"2 medium Gamma[]; 5 low Alpha[]"
	result := s.rule(bugs("Alpha", "Beta", "Gamma", "Delta"),
		ruling{ID: "Gamma", Verdict: "confirmed", Severity: "medium"},
		ruling{ID: "Beta", Verdict: "confirmed", Severity: "高"},
		ruling{ID: "Alpha", Verdict: "confirmed", Severity: "low"}, ruling{ID: "Gamma", Verdict: "refuted"},
		ruling{ID: "nobody", Verdict: "refuted"})
	for _, r := range []*report.Report{result, s.review("")} {
		if got := ranks(r); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestDuplicates(t *testing.T) {
	duplicate := func(id, of string) ruling { return ruling{ID: id, Verdict: "duplicate", Of: of} }
	for name, test := range map[string]struct {
		verdicts []ruling
		want     string
	}{
		"a chain": {
			[]ruling{duplicate("Alpha", "Beta"), duplicate("Beta", "Gamma")},
			"1 critical Gamma[{shop/cart.go 44} {shop/cart.go 45}]",
		},
		"a circle": {
			[]ruling{duplicate("Alpha", "Beta"), duplicate("Beta", "Alpha")},
			"1 critical Beta[{shop/cart.go 44}]; 2 high Gamma[]",
		},
		"of itself": {[]ruling{duplicate("Alpha", "Alpha")}, "1 critical Alpha[]; 2 high Beta[]; 3 high Gamma[]"},
		"of none":   {[]ruling{duplicate("Alpha", "")}, "1 critical Alpha[]; 2 high Beta[]; 3 high Gamma[]"},
		"of a refuted one": {
			[]ruling{duplicate("Alpha", "Beta"), {ID: "Beta", Verdict: "refuted"}},
			"1 critical Alpha[]; 2 high Gamma[]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			claims := bugs("Alpha", "Beta", "Gamma")
			claims[0].Severity = "critical"
			if got := ranks(newSeries(t).rule(claims, test.verdicts...)); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestADuplicateNeedsItsOwnFixButSharesADismissal(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("other.go", "avg := a / b\n")
	first := s.rule([]rt.Claim{division(), rt.Bug("other.go", 1, "avg := a / b", "Also here")},
		ruling{ID: "Division", Verdict: "confirmed"}, ruling{ID: "Also", Verdict: "duplicate", Of: "Division"})
	s.dismiss(first.Findings[0])
	s.want(s.review(""), 0, "No findings; 1 dismissed")
	s.Earlier.Undismiss(first.Findings[0].ID)
	s.edit(rt.Edits{42: "\tsum := div(a, b)"})
	has(t, ranks(s.rule(nil, ruling{ID: "Division", Verdict: "fixed"})), "1 high Also here")
}

func TestAFindingThatHasAThreadIsTheOneKept(t *testing.T) {
	s := newSeries(t)
	s.review("confirmed", division())
	s.edit(rt.Edits{42: "\tsum := a / b"})
	result := s.rule(bugs("Alpha"), ruling{ID: "Alpha", Verdict: "confirmed"},
		ruling{ID: "Division", Verdict: "duplicate", Of: "Alpha"})
	if got := ranks(result); got != "1 high Division by zero[{shop/cart.go 44}]" {
		t.Error(got)
	}
}

func TestAPanelsFindingsAreMergedByOneSecondCall(t *testing.T) {
	models := panel{
		"down": {Reply: func(string) (string, error) { return "", fmt.Errorf("overloaded") }},
		"flash": {Reply: func(prompt string) (string, error) {
			if rt.Verifies(prompt) {
				return rulings(prompt, ruling{ID: "ゼロ除算", Verdict: "duplicate", Of: "Division"}), nil
			}
			return rt.Answer(division()), nil
		}},
		"lab:x": rt.Saying(rt.Bug("shop/cart.go", 42, "a / b", "ゼロ除算"),
			rt.Bug("shop/cart.go", 42, "a / b", "Cents are lost")),
	}
	options := Task{Models: []string{"down", "flash", "lab:x"}, Verify: true}
	result, err := runTask(t.Context(), models, local(t, cart(t), change.Selection{}), options)
	if err != nil || len(models["flash"].Prompts()) != 2 || len(models["lab:x"].Prompts()) != 1 {
		t.Fatalf("%v after %d and %d calls", err, len(models["flash"].Prompts()), len(models["lab:x"].Prompts()))
	}
	has(t, result.Text(false), "2 findings", "found by flash, lab:x\n", "found by lab:x\n", "A request to down failed")
}

func TestTheSecondCallIsToldThePurposeAndShownEachLineOnce(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("REVIEW.md", "Write reviews in Japanese.\n").Git("add", "REVIEW.md")
	s.repo.Git("commit", "--quiet", "--message", "rules")
	s.repo.Git("switch", "--quiet", "--create", "feature")
	s.repo.Write("other.go", "elsewhere()\n").Commit("Split the bill")
	s.selection.Base, s.Focus = "main", "rounding"
	s.review("confirmed", append(bugs("Alpha"), division())...)
	prompt := s.model.Prompts()[1]
	has(t, prompt, "Split the bill", "> rounding", "in Japanese", "> The change was read.")
	if strings.Contains(prompt, "elsewhere()") {
		t.Errorf("a line that no candidate needs is shown:\n%s", prompt)
	}
	if n := strings.Count(prompt, "+42|"); n != 1 {
		t.Errorf("a line is shown %d times:\n%s", n, prompt)
	}
	s.Earlier = finding.State{}
	s.review("confirmed", rt.Bug("shop/cart.go", 5, "step(5)", "Outside the diff"))
	has(t, s.model.Prompts()[1], "+1|elsewhere()")
}
