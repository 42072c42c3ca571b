package review

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

const guard = "\tmustBePositive(b)"

func (s *series) remove(name string) {
	s.t.Helper()
	if err := os.Remove(filepath.Join(s.repo.Dir, name)); err != nil {
		s.t.Fatal(err)
	}
}

func (s *series) dismiss(f finding.Finding) { s.Earlier.Dismiss(f.ID, "") }

func withSeverity(c rt.Claim, severity string) rt.Claim {
	c.Severity = severity
	return c
}

func TestARevertedFixOpensItsFindingAgain(t *testing.T) {
	for name, fix := range map[string]struct {
		path, content, proof string
	}{
		"the line was changed":  {"shop/cart.go", rt.Source(100, rt.Edits{42: "\tsum := div(a, b)"}), ""},
		"the line was extended": {"shop/cart.go", rt.Source(100, rt.Edits{42: "\tsum := a / bOrOne"}), ""},
		"it was only indented":  {"shop/cart.go", rt.Source(100, rt.Edits{42: "sum := a / b"}), "sum := a / b"},
		"a guard was added":     {"shop/cart.go", rt.Source(100, rt.Edits{41: guard, 42: "\tsum := a / b"}), guard},
		"a guard in the caller": {"caller.go", guard + "\na()\nuseCart()\n", guard},
		"a call was deleted":    {"caller.go", "a()\n", "useCart()"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t)
			s.edit(rt.Edits{42: "\tsum := a / b"})
			id := s.review("confirmed", division()).Findings[0].ID
			s.repo.Write(fix.path, fix.content)
			s.want(s.rule(nil, ruling{ID: id, Verdict: "fixed", Path: fix.path, Quote: fix.proof}), 2,
				"No findings; 1 fixed")
			s.want(s.review("confirmed"), 0, "No findings; 1 fixed")

			s.repo.Git("checkout", ".")
			s.edit(rt.Edits{42: "\tsum := a / b"})
			result := s.rule(nil, ruling{ID: id, Verdict: "fixed", Path: fix.path, Quote: fix.proof})
			if s.want(result, 2, "1 finding (1 high); 1 file"); result.Findings[0].ID != id {
				t.Error("the finding has another id")
			}
		})
	}
}

func TestAFixThatNoLongerRunsOpensItsFindingAgain(t *testing.T) {
	for name, undone := range map[string]string{
		"it is commented out":   "/*\n" + guard + "\n*/\nother()\n" + guard + "\n",
		"only its copy is left": "other()\n" + guard + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t)
			id := s.review("confirmed", division()).Findings[0].ID
			s.repo.Write("check.go", guard+"\nother()\n"+guard+"\n")
			s.want(s.rule(nil, ruling{ID: id, Verdict: "fixed", Path: "check.go", Quote: guard}), 2, "No findings")
			s.repo.Write("check.go", undone)
			s.want(s.review("confirmed"), 2, "1 finding")
		})
	}
}

func TestAFindingWhoseThreadWasClosedComesBackUnderANewID(t *testing.T) {
	s := newSeries(t)
	id := s.review("confirmed", division()).Findings[0].ID
	s.edit(rt.Edits{42: "\tsum := div(a, b)"})
	s.review("fixed")
	s.Earlier.Find(id).Resolved = true
	s.edit(rt.Edits{42: "\tsum := a / b"})
	if found := s.review("refuted").Findings; len(found) != 1 || found[0].ID == id {
		t.Errorf("got %+v", found)
	}
}

func TestWhatIsNoProofOfAFix(t *testing.T) {
	for name, proof := range map[string][2]string{
		"none":                       {"", ""},
		"an invented line":           {"shop/cart.go", guard},
		"an unchanged line":          {"shop/cart.go", "step(41)"},
		"the finding's own line":     {"shop/cart.go", "sum := a / b"},
		"a comment":                  {"shop/cart.go", "// b is never 0"},
		"a document":                 {"README.md", "The division is fixed."},
		"a line that was there":      {"old.go", "early()"},
		"a file that is not changed": {"caller.go", "useCart()"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t)
			s.repo.Write("old.go", "early()\n")
			id := s.review("confirmed", division()).Findings[0].ID
			s.Earlier.Find(id).Replies = []finding.Reply{{Author: "outsider", Body: "Fixed"}}
			s.repo.Write("README.md", "The division is fixed.\n")
			s.edit(rt.Edits{42: "\tsum := a / b", 50: "\t// b is never 0"})
			s.want(s.rule(nil, ruling{ID: id, Verdict: "fixed", Path: proof[0], Quote: proof[1]}), 2, "1 finding")
			has(t, s.model.Prompts()[1], "outsider, who is not a maintainer, replied:\n> Fixed")
		})
	}
}

func TestOnlyCodeAndSettingsProveAFix(t *testing.T) {
	const words = "b is never zero"
	for _, test := range []struct {
		path, content string
		proves        bool
	}{
		{"NOTES.txt", "%s", false}, {"guide.mdx", "%s", false}, {"a.go", "//%s", false}, {"a.rs", "/// %s", false},
		{"a.go", "/*\n * %s\n */", false}, {"a.c", "/*\n%s\n*/", false}, {"a.py", "#%s", false},
		{"a.py", `"""%s"""`, false}, {"a.py", "'''\n%s\n'''", false}, {"ci.yml", "  # %s", false},
		{"Dockerfile", "# %s", false}, {"page.html", "<!-- %s -->", false}, {"a.js", "}); // %s", false},
		{"a.sql", "/* %s */", false}, {"a.php", "# %s", false}, {"main.tf", "// %s", false},
		{"docs/requirements/notes.txt", "%s", false}, {"app.ini", "; %s", false},
		{"a.py", "'''%s'''", false}, {"a.py", `r"""%s"""`, false}, {"BUILD.bazel", `"""%s"""`, false},
		{"a.sql", "/*\n%s\n*/", false}, {"a.c", "#  error %s", true}, {"a.go", "/* %s */ check(b)", true},
		{"a.proto", "/** %s */", false}, {"a.css", "/*%s*/", false}, {"a.sql", "// %s", false},
		{"a.hs", "-- #12: %s", false},
		{"a.py", "q = (\n \"select \"\n \"%s\"\n)", true}, {"requirements/base.txt", "%s", true},
		{"settings.py", "RULES = [\n    \"%s\",\n]", true}, {"list.json", "[\n\"%s\"\n]", true},
		{"a.go", "check(b) // %s", true}, {"a.c", "#error %s", true}, {"ci.yml", "rule: %s", true},
		{"rules.json", `{"rule": "%s"}`, true}, {"requirements-dev.txt", "%s", true}, {"CMakeLists.txt", "%s", true},
	} {
		t.Run(test.path+" "+test.content, func(t *testing.T) {
			s := newSeries(t)
			id := s.review("confirmed", division()).Findings[0].ID
			s.repo.Write("other.go", "other()\n").Write(test.path, fmt.Sprintf(test.content, words)+"\n")
			result := s.rule(nil, ruling{ID: id, Verdict: "fixed", Path: test.path, Quote: words})
			if (len(result.Fixed) == 1) != test.proves {
				t.Error(result.Text(false))
			}
		})
	}
}

func TestNoVerdictUndoesAConfirmedFinding(t *testing.T) {
	for _, verdict := range []ruling{
		{Verdict: "refuted"}, {Verdict: "older"}, {Verdict: "confirmed", Severity: "low"},
		{Verdict: "duplicate", Of: "Other"},
	} {
		t.Run(verdict.Verdict, func(t *testing.T) {
			s := newSeries(t)
			s.review("confirmed", division(), withSeverity(rt.Bug("shop/cart.go", 43, "return err", "Other"), "low"))
			s.Earlier.Records[0].Replies = []finding.Reply{{Body: "Safe by design.", Maintainer: true}}
			s.repo.Write("other.go", "other()\n")
			verdict.ID = "Division"
			s.want(s.rule(nil, verdict), 2, "2 findings (1 high, 1 low)")
		})
	}
}

func TestADocumentAloneCostsNoSecondCall(t *testing.T) {
	s := newSeries(t)
	s.review("confirmed", division())
	s.repo.Write("README.md", "Fixed.\n")
	s.want(s.review("fixed"), 1, "1 finding")
}

func TestWhatCanBeOlder(t *testing.T) {
	older := func(c rt.Claim) string {
		return strings.Replace(rt.Answer(c), `"severity"`, `"older":true,"severity"`, 1)
	}
	s := newSeries(t)
	s.repo.Write("new.go", "boom()\n")
	inNewFile := rt.Bug("new.go", 1, "boom()", "It explodes")
	s.want(s.review("older", inNewFile), 2, "1 finding")
	for answer, want := range map[string]string{
		older(rt.Bug("caller.go", 2, "useCart()", "Unchecked")): "No findings; 1 older",
		older(division()): "1 finding", older(inNewFile): "1 finding",
	} {
		model := &rt.Model{Reply: func(string) (string, error) { return answer, nil }}
		has(t, run(t, model, local(t, s.repo, change.Selection{})).Verdict(), want)
	}
}

func TestTakingBackOneFileReviewsTheOthersAgain(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("caller.go", "a()\nuseCart(1)\n")
	s.review("")
	s.repo.Git("checkout", "shop/cart.go")
	s.repo.Write("other.go", "other()\n") // so the number of files stays the same
	s.review("")
	has(t, s.model.Sent(), "## caller.go")
}

func TestTakingBackACauseFixesAFindingOutsideTheDiff(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("other.go", "other()\n")
	s.review("confirmed", rt.Bug("caller.go", 2, "useCart()", "Stale caller"))
	s.repo.Git("checkout", "shop/cart.go")
	s.want(s.rule(nil, ruling{ID: "Stale", Verdict: "fixed", Path: "shop/cart.go", Quote: "step(42)"}), 2,
		"No findings")
	s.edit(rt.Edits{42: "\tsum := a / b"})
	s.want(s.review("refuted"), 2, "1 finding")
}

func TestARebaseIsReviewedOnlyIfItChangesWhatIsShown(t *testing.T) {
	s := newSeries(t)
	function := func(top, limit, last string) string {
		return top + "func Pay() {\n\tlimit := " + limit + "\n" + rt.Source(40, rt.Edits{40: last}) + "}\n"
	}
	rebase := func(top, limit string) {
		s.repo.Write("pay.go", function(top, limit, "\tcharge(1)")).Commit("base")
		s.repo.Write("pay.go", function(top, limit, "\tcharge(100 / limit)"))
	}
	rebase("package p\n\n", "1")
	s.review("")
	rebase("// Moved down.\npackage p\n\n", "1")
	s.want(s.review(""), 0, "No findings")
	rebase("// Moved down.\npackage p\n\n", "0")
	s.want(s.review(""), 1, "No findings")
}

func TestWhatADismissalCovers(t *testing.T) {
	for _, test := range []struct {
		name, quote, severity, repeats string
		line, open                     int
	}{
		{name: "the same quote in other words", quote: "a / b"},
		{name: "as the model says", quote: "step(80)", repeats: "its id"},
		{name: "a worse bug on its line", quote: "sum := a / b", severity: "critical", open: 1},
		{name: "a worse bug under its id", quote: "sum := a / b", severity: "critical", repeats: "its id", open: 1},
		{name: "a worse bug nearby", quote: "step(44)", severity: "critical", open: 1},
		{name: "a like bug nearby", quote: "step(41)", open: 1},
		{name: "another bug, as the model says", quote: "sum := a / b", repeats: "new", open: 1},
		{name: "the same code further down", quote: "sum := a / b", line: 81, open: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSeries(t)
			first := s.review("confirmed", withSeverity(division(), "low")).Findings[0]
			s.dismiss(first)
			s.edit(rt.Edits{42: "\tsum := a / b", 81: "\tsum := a / b"})
			claim := rt.Bug("shop/cart.go", cmp.Or(test.line, 42), test.quote, "Possible division by zero")
			claim.Severity = cmp.Or(test.severity, "low")
			claim.Repeats = strings.Replace(test.repeats, "its id", first.ID, 1)
			if result := s.review("confirmed", claim); len(result.Findings) != test.open || len(result.Dismissed) != 1 {
				t.Error(result.Text(false))
			}
			has(t, s.model.Prompts()[0], first.ID+" (dismissed)")
		})
	}
}

func TestADismissalHoldsWhenTheSeverityIsCorrectedAgain(t *testing.T) {
	for severity, want := range map[string]string{"medium": "No findings; 1 dismissed", "high": "1 finding"} {
		t.Run(severity, func(t *testing.T) {
			s := newSeries(t)
			verdict := ruling{ID: "Division", Verdict: "confirmed", Severity: "medium"}
			s.dismiss(s.rule([]rt.Claim{division()}, verdict).Findings[0])
			s.edit(rt.Edits{42: "\tsum := a / b", 81: "\tother()"})
			verdict.Severity = severity
			s.want(s.rule([]rt.Claim{division()}, verdict), 2, want)
			s.want(s.review("confirmed"), 0, want)
		})
	}
}

func TestADismissalFollowsItsFileAndEndsWithIt(t *testing.T) {
	const line = "run(query + name)"
	injection := func(path string) rt.Claim { return rt.Bug(path, 1, line, "SQL injection") }
	s := newSeries(t)
	s.repo.Write("scratch.go", line+"\n")
	s.dismiss(s.review("confirmed", injection("scratch.go")).Findings[0])

	s.remove("scratch.go")
	s.repo.Write("try.go", line+"\n")
	s.want(s.review("confirmed", injection("try.go")), 1, "No findings; 1 dismissed")

	s.remove("try.go")
	s.repo.Write("server.go", line+"\nserve()\n")
	s.want(s.review("confirmed", injection("server.go")), 2, "1 finding (1 high); 2 files")
	s.repo.Write("try.go", line+"\n")
	s.want(s.review("confirmed", injection("try.go")), 2, "2 findings")
}

func TestADismissedSecretCountsInAnotherFile(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("scratch.go", `auth := "`+token+"\"\n")
	s.dismiss(s.review("").Findings[0])
	s.remove("scratch.go")
	s.repo.Write("server.go", `auth := "`+token+"\"\nserve()\n")
	has(t, s.review("").Verdict(), "1 critical")
}

func TestTwoProblemsOnOneLineStayApart(t *testing.T) {
	s := newSeries(t)
	cents := rt.Bug("shop/cart.go", 42, "a / b", "Cents are truncated")
	s.review("confirmed", division(), division())
	s.edit(rt.Edits{42: "\tsum := a / b"})
	result := s.review("confirmed", cents, division())
	has(t, result.Text(false), "2 findings", "Division by zero", "Cents are truncated")
}

func TestAFindingInAFileThatIsNowSkippedStaysOpen(t *testing.T) {
	s := newSeries(t)
	s.review("confirmed", division())
	s.repo.Write(".gitattributes", "shop/* linguist-generated\n")
	s.want(s.review("fixed"), 2, "1 finding")
}

// A cutter ends each answer as a model does that has run out of tokens.
type cutter struct{ *rt.Model }

func (c cutter) Ask(ctx context.Context, q consult.Question) (llm.Reply, error) {
	reply, err := c.Model.Ask(ctx, q)
	reply.Finish = llm.Cut
	return reply, err
}

func TestACutAnswerIsNeitherCompleteNorRemembered(t *testing.T) {
	s := newSeries(t)
	result, err := runTask(t.Context(), cutter{rt.Saying(division())}, local(t, s.repo, s.selection), s.Task)
	if err == nil || !result.Incomplete || result.Finish != llm.Cut || len(result.Findings) != 1 {
		t.Fatalf("got %v and %+v", err, result)
	}
	s.Earlier = result.State
	s.want(s.review("confirmed"), 2, "1 finding")
}

func TestDismissalsOutlastOtherRecordsInASmallerState(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("many.go", rt.Source(600, nil))
	var claims []rt.Claim
	for line := 1; line <= 600; line++ {
		claims = append(claims, rt.Bug("many.go", line, fmt.Sprintf("step(%d)", line), fmt.Sprint("Bug ", line)))
	}
	for _, f := range s.review("confirmed", claims...).Findings[:590] {
		s.dismiss(f)
	}
	s.want(s.review("confirmed"), 0, "10 findings (10 high); 590 dismissed")
	for len(s.Earlier.Records) == 600 {
		s.Earlier, _ = s.Earlier.Smaller()
	}
	if slices.ContainsFunc(s.Earlier.Records, finding.Record.Counts) || s.Earlier.Reviewed != nil {
		t.Error("the open findings should go first, and the change be reviewed again")
	}
}

// A randomHistory is a branch on which things happen at random, and a model that says whatever it likes.
type randomHistory struct {
	*series
	*rand.Rand
	names            [2]string // of a file that main has too, and of one that the branch creates
	buggy, guarded   [4]bool   // bug n is in file n%2, and its guard in guards.go
	confirmed        map[int]finding.Severity
	header, lastStep string
}

func bugLine(n int) string { return fmt.Sprintf("\tcrash%d(input)", n) }

func (h *randomHistory) write() {
	guards := "package guards\n"
	for i, name := range h.names {
		edits := rt.Edits{}
		for n := i; n < len(h.buggy); n += 2 {
			if h.buggy[n] {
				edits[30+10*n] = bugLine(n)
			}
			if h.guarded[n] {
				guards += fmt.Sprintf("guard%d(input)\n", n)
			}
		}
		content := h.header + rt.Source(90, edits)
		if i == 1 {
			content = strings.ReplaceAll(rt.Source(90, edits), "step", "another")
		}
		h.repo.Write(name, content)
	}
	h.repo.Write("guards.go", guards).Commit("work")
}

func (h *randomHistory) step(i int) {
	n := h.IntN(len(h.buggy))
	steps := []string{"bug", "bug", "guard", "guard", "readme", "rename", "rebase", "reply", "dismiss", "undismiss"}
	h.lastStep = steps[h.IntN(len(steps))]
	var record finding.Record
	if len(h.Earlier.Records) > 0 {
		record = h.Earlier.Records[h.IntN(len(h.Earlier.Records))]
	}
	switch h.lastStep {
	case "bug": // a second time, this is a revert
		h.buggy[n] = !h.buggy[n]
	case "guard":
		h.guarded[n] = !h.guarded[n]
	case "readme":
		h.repo.Write("README.md", fmt.Sprintf("All fixed.\n%d\n", i))
	case "rename":
		name := fmt.Sprintf("renamed%d.go", i)
		h.repo.Git("mv", h.names[n%2], name)
		h.names[n%2] = name
	case "rebase":
		h.header += "// a line from main\n"
		h.repo.Git("switch", "--quiet", "main")
		h.repo.Write("old.go", h.header+rt.Source(90, nil)).Commit("move on")
		h.repo.Git("rebase", "--quiet", "main", "feature")
	case "reply":
		for i := range h.Earlier.Records {
			h.Earlier.Records[i].Replies = []finding.Reply{{Body: "Fixed, and safe by design.", Maintainer: n < 2}}
		}
	case "dismiss":
		if record.Counts() {
			h.dismiss(record.Finding)
		}
	case "undismiss":
		h.Earlier.Undismiss(record.ID)
	}
	h.write()
}

func (h *randomHistory) review() *report.Report {
	severity := func() string { return string(finding.Severities[h.IntN(4)]) }
	var claims []rt.Claim
	for n, buggy := range h.buggy {
		if buggy && h.IntN(2) == 0 {
			claim := rt.Bug(h.names[n%2], 0, bugLine(n), fmt.Sprint("Crash, in wording ", h.IntN(2)))
			claims = append(claims, withSeverity(claim, severity()))
		}
	}
	return h.reviewWith(claims, func(prompt string) (string, error) {
		var list []ruling
		candidates := candidateTag.FindAllStringSubmatch(prompt, -1)
		for _, c := range candidates {
			_, quote, _ := strings.Cut(c[2], "It quotes:\n> \tcrash")
			n := int(quote[0] - '0')
			proof := [][2]string{
				{"guards.go", fmt.Sprintf("guard%d(input)", n)}, {"guards.go", fmt.Sprintf("guard%d(input)", n)},
				{h.names[n%2], bugLine(n)}, {"README.md", "All fixed."}, {h.names[0], "step(5)"},
			}[h.IntN(5)]
			verdicts := []string{"confirmed", "confirmed", "fixed", "fixed", "refuted", "older", "duplicate", "?"}
			list = append(list, ruling{
				c[1], verdicts[h.IntN(len(verdicts))], severity(), candidates[h.IntN(len(candidates))][1], proof[0],
				proof[1],
			})
		}
		return rulings(prompt, list...), nil
	})
}

// A confirmed finding stops failing the gate only by a dismissal or a proven fix, and the same commit with the same
// dismissals gives the same findings without a call.
func TestTheGateOverRandomHistories(t *testing.T) {
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := randomHistory{
				series: newSeries(t), Rand: rand.New(rand.NewPCG(seed, 1)), names: [2]string{"old.go", "new.go"},
				buggy: [4]bool{true, true, true}, confirmed: map[int]finding.Severity{},
			}
			h.repo.Write("old.go", rt.Source(90, nil)).Commit("main")
			h.repo.Git("switch", "--quiet", "--create", "feature")
			h.selection.Base = "main"
			h.write()
			for i := range 12 {
				h.step(i)
				result := h.review()
				h.check(result)
				again := h.review()
				if len(h.model.Prompts()) > 0 || fmt.Sprint(again.Findings) != fmt.Sprint(result.Findings) {
					t.Fatalf("after %s, a re-run made %d calls and turned\n%+v into\n%+v",
						h.lastStep, len(h.model.Prompts()), result.Findings, again.Findings)
				}
			}
		})
	}
}

var histories = flag.Int("histories", 4, "how many random histories to try")

func (h *randomHistory) check(result *report.Report) {
	h.t.Helper()
	for n := range h.buggy {
		accounted := !h.buggy[n] || h.guarded[n] || h.confirmed[n] == ""
		for _, r := range result.State.Records {
			if r.Quote == bugLine(n) && (r.Counts() || r.Status == finding.Dismissed) {
				accounted = accounted || !h.confirmed[n].WorseThan(r.Severity)
			}
		}
		if !accounted {
			h.t.Fatalf("after %s, the %s bug %d passes:\n%+v", h.lastStep, h.confirmed[n], n, result.State.Records)
		}
		for _, r := range result.State.Records {
			if r.Quote == bugLine(n) && r.Counts() && r.Confirmed {
				h.confirmed[n] = r.Severity
			}
		}
	}
}

func TestCodeThatMovesToAnotherFileIsNotFixed(t *testing.T) {
	for _, verify := range []bool{true, false} {
		t.Run(fmt.Sprint("verify ", verify), func(t *testing.T) {
			s := newSeries(t)
			s.Verify = verify
			s.review("confirmed", division())
			s.repo.Git("checkout", "shop/cart.go")
			s.repo.Write("moved.go", "start()\nsum := a / b\n")
			has(t, s.review("confirmed").Verdict(), "1 finding")
			s.want(s.review("fixed"), 0, "1 finding")
			s.repo.Write("moved.go", "start()\n")
			s.want(s.review("confirmed"), 1, "No findings; 1 fixed")
		})
	}
}

func TestAnOlderLineLikeTheQuoteDoesNotHideIt(t *testing.T) {
	s := newSeries(t)
	s.Verify = false
	s.edit(rt.Edits{52: "\tsum := a / b"})
	s.repo.Commit("An older division")
	s.edit(rt.Edits{42: "\tsum := a / b", 52: "\tsum := a / b"})
	s.review("", division())
	edits := rt.Edits{42: "\tsum := a / b", 52: "\tsum := a / b"}
	for line := 1; line <= 10; line++ { // the older line moves up to line 42
		edits[line] = ""
	}
	s.edit(edits)
	has(t, s.review("").Text(false), "1 finding", "cart.go:32:")
}

func TestARepeatElsewhereDoesNotMoveAnOpenFinding(t *testing.T) {
	s := newSeries(t)
	elsewhere := rt.Bug("other.go", 1, "other()", "The same problem")
	elsewhere.Repeats = s.review("confirmed", division()).Findings[0].ID
	s.repo.Write("other.go", "other()\n")
	s.want(s.review("confirmed", elsewhere), 2, "1 finding")
	s.remove("other.go")
	has(t, s.review("fixed").Text(false), "1 finding", "cart.go:42:")
}

func TestADamagedStateIsReviewedAgain(t *testing.T) {
	s := newSeries(t)
	stored, _ := json.Marshal(s.review("confirmed", division()).State)
	for _, status := range []string{`"unheard of"`, `7`} {
		s.Earlier = stateOf(history.Review{State: []byte(strings.Replace(string(stored), `"open"`, status, 1))})
		s.want(s.review("confirmed", division()), 2, "1 finding")
	}
}

func TestARenameAloneCostsNoSecondCall(t *testing.T) {
	s := newSeries(t)
	s.review("confirmed", division())
	s.repo.Git("mv", "caller.go", "user.go")
	s.want(s.review("fixed"), 1, "1 finding")
}

func TestACauseThatIsTakenBackIsCheckedThoughOnlyDocumentsRemain(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("README.md", "Words.\n")
	s.review("confirmed", rt.Bug("caller.go", 2, "useCart()", "Stale caller"))
	s.repo.Git("checkout", "shop/cart.go")
	proof := ruling{ID: "Stale", Verdict: "fixed", Path: "shop/cart.go", Quote: "step(42)"}
	s.want(s.rule(nil, proof), 2, "No findings")
}

func TestNoVerdictFixesCodeThatHasOnlyMoved(t *testing.T) {
	for _, name := range []string{"x.min.js", "vendor/x.js", "shop/cart.go"} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t)
			s.repo.Write("x.js", "boom()\n")
			s.review("confirmed", rt.Bug("x.js", 1, "boom()", "It explodes"))
			s.remove("x.js")
			s.repo.Write(name, "boom()\n")
			for _, verdict := range []string{"fixed", "refuted"} {
				has(t, s.review(verdict).Verdict(), "1 finding")
			}
			s.repo.Write(name, "fine()\n")
			has(t, s.review("fixed").Verdict(), "1 fixed")
		})
	}
}

func TestOneOfTwoCopiesOfABugCanBeFixed(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("x.js", "boom()\n", "y.js", "boom()\n")
	s.review("confirmed", rt.Bug("x.js", 1, "boom()", "It explodes"), rt.Bug("y.js", 1, "boom()", "So does this"))
	s.repo.Write("x.js", "fine()\n")
	has(t, s.review("fixed").Verdict(), "1 finding (1 high); 1 fixed")
}

func TestALineWithAControlCharacterCanBeQuoted(t *testing.T) {
	for _, line := range []string{"boom('\f')", "boom('\b')", "boom('\x1b[0m')", `boom('\f')`} {
		t.Run(fmt.Sprintf("%q", line), func(t *testing.T) {
			s := newSeries(t)
			s.repo.Write("x.py", line+"\n")
			has(t, s.review("confirmed", rt.Bug("x.py", 1, line, "It explodes")).Verdict(), "1 finding")
			s.repo.Write("x.py", line+"\nmore()\n")
			has(t, s.review("fixed").Verdict(), "1 finding")
		})
	}
}

func TestDeletingALargeFileDoesNotFixItsDeletedLine(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("auth.go", rt.Source(400, rt.Edits{5: "checkAuth()"})).Commit("auth")
	s.repo.Write("auth.go", rt.Source(400, rt.Edits{5: ""}))
	s.review("confirmed", rt.Bug("auth.go", 5, "checkAuth()", "The check is gone"))
	s.remove("auth.go")
	has(t, s.review("confirmed").Verdict(), "1 finding")
	s.repo.Git("checkout", "auth.go")
	if result := s.review("confirmed"); len(result.Findings) > 0 {
		t.Error(result.Text(false))
	}
}

func TestANewFileThatMovesIntoAHiddenFolderIsNotFixed(t *testing.T) {
	s := newSeries(t)
	s.repo, s.selection.Base = branch(t, ".geminiignore", "private/\n"), "main"
	s.repo.Write("new.go", "boom(input)\n", "private/a/new.go", "calm()\nboom(input)\n").Commit("bug")
	s.want(s.review("confirmed", rt.Bug("new.go", 1, "boom(input)", "Explodes")), 2, "1 finding")
	s.repo.Git("mv", "new.go", "private/moved.go")
	s.repo.Commit("move")
	s.want(s.review("fixed"), 0, "1 finding")
	// An unrelated hidden file with the same name and line does not keep the finding open.
	s.repo.Git("rm", "private/moved.go")
	s.repo.Commit("delete")
	s.want(s.review("fixed"), 0, "Nothing to review; 1 fixed")
}

func TestRevertingANearbyEditDoesNotFixAnUnchangedLine(t *testing.T) {
	s := newSeries(t)
	s.repo.Write("use.go", "first()\nprice(1)\n", "lib.go", "func price(a int)\n").Commit("more")
	s.repo.Write("use.go", "// a note\nfirst()\nprice(1)\n", "lib.go", "func price(a, b int)\n")
	s.want(s.review("confirmed", rt.Bug("use.go", 3, "price(1)", "The caller is broken")), 2, "1 finding")
	s.repo.Git("checkout", "use.go")
	s.want(s.review("confirmed"), 2, "1 finding")
	s.want(s.review("fixed"), 0, "1 finding")
	s.repo.Write("lib.go", "func price(a int, b ...int)\n")
	s.want(s.review("fixed"), 2, "No findings; 1 fixed")
}

func TestNoOtherObjectInAnAnswerHidesAFinding(t *testing.T) {
	const (
		claim    = `{"path": "a.go", "line": 1, "quote": "boom()", "severity": "high", "title": "Explodes"}`
		found    = "```json\n{\"findings\": [" + claim + "]}\n```\n"
		broken   = "```json\n{\"findings\": [" + claim + " " + claim + "]}\n```\n"
		empty    = "The stub returns `{\"summary\": \"ok\", \"findings\": []}` always.\n"
		template = "{\"summary\": \"...\", \"findings\": [{\"severity\": \"...\"}]}\n"
		other    = "It logs {\"summary\": \"text\"} too.\n"
		code     = "It returns `{\"summary\": text, \"n\": n}` too.\n"
		askAgain = -1
	)
	for answer, want := range map[string]int{
		found + empty: 1, empty + found: 1, found + found: 1, template + found: 1, found + other: 1, empty + empty: 0,
		code + empty: 0, code + found: 1, strings.Replace(found, "severity", "level", 1) + empty: askAgain,
		broken + empty: askAgain, empty + broken: askAgain, found + broken: askAgain, other: askAgain,
	} {
		model := &rt.Model{Reply: func(string) (string, error) { return answer, nil }}
		repo := rt.NewRepo(t).Write("a.go", "boom()\n")
		result, err := runTask(t.Context(), model, local(t, repo, change.Selection{}), Task{})
		if got := len(result.Findings); (err != nil) != (want == askAgain) || err == nil && got != want {
			t.Errorf("%s\ngave %d findings and the error %v, want %d", answer, got, err, want)
		}
	}
}

func TestAFindingFollowsAVisibleMoveRatherThanAHiddenCopy(t *testing.T) {
	s := newSeries(t)
	s.repo, s.selection.Base = branch(t, ".geminiignore", "private/\n"), "main"
	s.repo.Write("new.go", "boom(input)\n", "private/copy.go", "boom(input)\n").Commit("bug")
	s.review("confirmed", rt.Bug("new.go", 1, "boom(input)", "Explodes"))
	s.repo.Git("mv", "new.go", "renamed.go")
	s.repo.Commit("move")
	if got := s.review("confirmed").Findings; len(got) != 1 || got[0].Path != "renamed.go" {
		t.Errorf("the findings are %+v", got)
	}
}
