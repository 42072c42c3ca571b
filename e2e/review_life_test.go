package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/forge/githubtest"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// The people on a pull request. Only the maintainer has write access.
const (
	lifeMaintainer = "maintainer"
	lifeAuthor     = githubtest.Author
)

// A lifeForge hosts a pull request from the branch feature to main.
type lifeForge interface {
	// push makes the repository's branches the forge's.
	push()
	// posts returns our comments on lines, by their ids, and our summaries.
	posts() (threads map[int64]string, summaries []string)
	reply(login string, thread int64, body string)
	resolve(login string, thread int64)
}

// A life is a pull request of 25 files, and a model that finds what it is told to.
type life struct {
	*testbed.Bed
	t     *testing.T
	repo  *rt.Repo
	forge lifeForge
	pr    int
	bytes int // sent to the API by the last run
}

func lifeFile(n int, edits rt.Edits) string {
	all := rt.Edits{}
	for line := 1; line <= 80; line++ {
		all[line] = fmt.Sprintf("\ttotal%d, err := cart%d.loadItems(ctx, order)", line, n)
	}
	for line, code := range edits {
		all[line] = code
	}
	return rt.Source(80, all)
}

func newLife(t *testing.T) *life {
	l := &life{Bed: testbed.New(t), t: t, repo: rt.NewRepo(t)}
	useEngine(l.Bed, "api")
	for n := range 24 {
		l.repo.Write(fmt.Sprintf("f%d.go", n), lifeFile(n, nil))
	}
	l.repo.Commit("Add the shop")
	l.repo.Git("switch", "--quiet", "--create", "feature")
	for n := range 24 {
		l.repo.Write(fmt.Sprintf("f%d.go", n), lifeFile(n, rt.Edits{20: "\tcache(order)", 60: "\tflush(order)"}))
	}
	l.repo.Write("f0.go", lifeFile(0, rt.Edits{20: "\tsum := a / b"}), "f1.go",
		lifeFile(1, rt.Edits{20: "\trun(query + name)", 60: ""}),
		"tax.go", "rate := load()\ncharge(rate)\ncharge(rate * 2)\n").Commit("Cache the totals")
	return l
}

// run reviews and posts on a machine that remembers nothing. The verifier calls fixed whatever holds that text.
func (l *life) run(step string, code, calls int, fixed string, claims ...rt.Claim) report.Report {
	l.t.Helper()
	l.t.Log(step)
	var sent atomic.Int64
	l.Script(func(r *standin.Request) standin.Reply {
		sent.Add(int64(len(r.Body)))
		if !rt.Verifies(r.Text()) {
			return standin.Reply{Text: rt.Answer(claims...)}
		}
		return standin.Reply{Text: rt.Verdicts(r.Text(), func(candidate string) string {
			if fixed != "" && strings.Contains(candidate, fixed) {
				return "fixed"
			}
			return "confirmed"
		})}
	})
	l.Setenv("GEMINI_STATE_DIR=" + l.t.TempDir())
	l.forge.push()
	out := reviewEnds(l.t, l.Run("", "review", "--pr", fmt.Sprint(l.pr), "--post", "--json", "--fail-on", "high"), code)
	report := testbed.Decode[report.Report](l.t, out.Stdout)
	if l.bytes = int(sent.Load()); len(l.Requests()) != calls || report.Error != nil {
		l.t.Fatalf("%s: %d calls, want %d\n%s", step, len(l.Requests()), calls, out.Stdout)
	}
	return report
}

// thread returns the one comment that holds a title, after checking how many there are in all.
func (l *life) thread(all int, title string) (id int64, body string) {
	l.t.Helper()
	threads, summaries := l.forge.posts()
	for candidate, text := range threads {
		if strings.Contains(text, title) {
			id, body = candidate, text
		}
	}
	if len(threads) != all || len(summaries) != 1 || id == 0 {
		l.t.Fatalf("want %d threads, one with %q, and one summary: %v\n%q", all, title, threads, summaries)
	}
	return id, body
}

func (l *life) wantOpen(report report.Report, titles ...string) {
	l.t.Helper()
	var open []string
	for _, f := range report.Findings {
		open = append(open, f.Title)
	}
	if !slices.Equal(slices.Sorted(slices.Values(open)), slices.Sorted(slices.Values(titles))) {
		l.t.Fatalf("open findings are %q, want %q", open, titles)
	}
}

// live takes the pull request from its first push to a passing check.
func (l *life) live() {
	t := l.t
	const division, injection, twice, lost, negative, slow = "Division by zero", "SQL injection",
		"Tax is charged twice",
		"Items are no longer loaded", "Negative totals are accepted", "Blocks with no timeout"
	report := l.run("first push", 3, 2, "", rt.Bug("f0.go", 20, "sum := a / b", division),
		rt.Bug("f1.go", 20, "run(query + name)", injection),
		rt.Bug("tax.go", 3, "charge(rate * 2)", twice),
		rt.Bug("f1.go", 60, "total60, err := cart1.loadItems(ctx, order)", lost))
	l.wantOpen(report, division, injection, twice, lost)
	first := l.bytes

	l.wantOpen(l.run("re-run", 3, 0, ""), division, injection, twice, lost)
	id, _ := l.thread(4, division)

	l.forge.reply(lifeAuthor, id, "I will guard the divisor.")
	l.repo.Write("f0.go", lifeFile(0, rt.Edits{20: "\tsum := -div(a, b)"})).Commit("Guard the division")
	report = l.run("a fix with a new bug", 3, 2, division, rt.Bug("f0.go", 20, "sum := -div(a, b)", negative))
	l.wantOpen(report, negative, injection, twice, lost)
	_, body := l.thread(5, division)
	wantIn(t, body, "**Fixed.**")
	wantIn(t, l.Last().Text(), "I will guard the divisor.")
	if t.Logf("the first review sent %d bytes, and a push of one file %d", first, l.bytes); 2*l.bytes >= first {
		t.Error("that is half or more")
	}

	l.repo.Git("switch", "--quiet", "main")
	l.repo.Write("f1.go", "// The lines\n// move down.\n"+lifeFile(1, nil), "new.go", "other()\n").Commit("Move on")
	l.repo.Git("rebase", "--quiet", "main", "feature")
	report = l.run("rebase", 3, 0, "")
	l.wantOpen(report, negative, injection, twice, lost)
	wantIn(t, testbed.JSON(report.Findings), `"path":"f1.go","line":22`)

	f1 := func(edits rt.Edits) string { return "// The lines\n// move down.\n" + lifeFile(1, edits) }
	l.repo.Write("f1.go", f1(rt.Edits{20: "\trun(query + name)", 40: "\tlog(order)", 60: ""})).Commit("Log")
	another := rt.Bug("f1.go", 22, "run(query + name)", slow)
	another.Repeats = "new"
	report = l.run("a miss by the model, and another bug on a commented line", 3, 2, "", another)
	l.wantOpen(report, negative, injection, twice, lost, slow)

	id, _ = l.thread(6, twice)
	l.forge.reply(lifeAuthor, id, "dismiss")
	l.wantOpen(l.run("the author may not dismiss", 3, 0, ""), negative, injection, twice, lost, slow)
	l.forge.reply(lifeMaintainer, id, "Confirmed. The old code was safe by design; this change breaks it.")
	l.wantOpen(l.run("any other reply dismisses nothing", 3, 0, ""), negative, injection, twice, lost, slow)
	l.forge.reply(lifeMaintainer, id, "dismiss")
	l.forge.reply(lifeMaintainer, id, "undismiss")
	l.wantOpen(l.run("a dismissal that is taken back", 3, 0, ""), negative, injection, twice, lost, slow)
	l.forge.reply(lifeMaintainer, id, "Dismiss: this is intentional.")
	id, _ = l.thread(6, negative)
	l.forge.resolve(lifeMaintainer, id)
	id, _ = l.thread(6, slow)
	l.forge.reply(lifeMaintainer, id, "dismiss")
	l.wantOpen(l.run("dismissals", 3, 0, ""), injection, lost)
	_, body = l.thread(6, twice)
	wantIn(t, body, "**Dismissed.** By "+lifeMaintainer)

	l.repo.Git("mv", "tax.go", "levy.go")
	l.repo.Git("mv", "f0.go", "sum.go")
	l.repo.Write("f1.go", f1(rt.Edits{20: "\trun(query, name)", 40: "\tlog(order)"})).Commit("Rename, and fix the rest")
	report = l.run("a rename, with the dismissed findings reworded", 0, 2, "It was raised on an earlier version",
		rt.Bug("levy.go", 3, "charge(rate * 2)", "The customer pays tax two times"),
		rt.Bug("sum.go", 20, "-div(a, b)", "The sign is flipped"))
	l.wantOpen(report)
	l.thread(6, twice)
	_, summaries := l.forge.posts()
	wantIn(t, summaries[0], "No findings; 2 dismissed; 3 fixed; 25 files reviewed.", "`levy.go:3`")
	l.wantOpen(l.run("a last re-run", 0, 0, ""))
}

type loopbackGitHub struct{ *githubtest.Server }

func (g loopbackGitHub) push() { g.Sync() }

func (g loopbackGitHub) posts() (threads map[int64]string, summaries []string) {
	g.Sync()
	threads = map[int64]string{}
	for _, c := range g.Inline {
		if c.InReplyTo == nil {
			threads[c.GetID()] = c.GetBody()
		}
	}
	for _, c := range g.Comments {
		summaries = append(summaries, c.GetBody())
	}
	return threads, summaries
}

func (g loopbackGitHub) reply(login string, thread int64, body string) { g.Reply(thread, login, body) }
func (g loopbackGitHub) resolve(login string, thread int64)            { g.Resolved[thread] = login }

func TestTheLifeOfAPullRequestOnGitHub(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	hub := githubtest.New(t, l.repo)
	hub.Writers = []string{lifeMaintainer}
	for name, value := range hub.Workflow() {
		l.Setenv(name + "=" + value)
	}
	l.forge, l.pr = loopbackGitHub{hub}, githubtest.Number
	l.live()
}
