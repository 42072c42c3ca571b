package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/internal/forge/githubtest"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func idOf(t *testing.T, result *report.Report, title string) string {
	t.Helper()
	for _, r := range result.State.Records {
		if r.Title == title {
			return r.ID
		}
	}
	t.Fatalf("no finding is called %q", title)
	return ""
}

// dismissedBy returns the last character of each id that a maintainer's comment dismisses.
func dismissedBy(body, thread string) (dismissed string) {
	var state finding.State
	for _, id := range []string{"aaaa1111", "bbbb2222", "bbbb3333"} {
		state.Records = append(state.Records, finding.Record{Finding: finding.Finding{ID: id}, Status: finding.Open})
	}
	m := Memory{commands: parseCommands(comment{Body: body}, thread)}
	for i := range m.commands {
		m.commands[i].writer = true
	}
	m.applyCommands(&state)
	for _, r := range state.Records {
		if r.Status == finding.Dismissed {
			dismissed += r.ID[7:]
		}
	}
	return dismissed
}

func TestOnlyTheFirstWordOfAReplyDismisses(t *testing.T) {
	for want, replies := range map[string][]string{
		"1": {
			"dismiss", "/dismiss", "Dismiss.", "**dismiss**", "`dismiss`", "DISMISS: b is never 0", "\r\n dismiss\r\n",
			"Dismiss, we will fix it later.", "> Division by zero\n\ndismiss", "dismiss added on purpose",
		},
		"2": {"dismiss bbbb2222"},
		"": {
			"Confirmed. The old code was safe by design; this change breaks it.", "False positive.", "Won't fix", "",
			"Don't dismiss this.", "Dismissed too early", "Dismissing errors is bad.", "Dismiss?", "> dismiss\n\nNo.",
			"```\ndismiss\n```", "Look again.\ndismiss", "dismiss()", "dismiss_all is wrong", "undismiss",
			"dismiss\nundismiss", "dismiss cccc4444", "dismiss bbbb2223",
		},
	} {
		for _, reply := range replies {
			if got := dismissedBy(reply, "aaaa1111"); got != want {
				t.Errorf("%q dismissed %q, want %q", reply, got, want)
			}
		}
	}
}

func TestACommentDismissesOnlyTheFindingsThatItNames(t *testing.T) {
	for body, want := range map[string]string{
		"Dismiss `aaaa1111`, `bbbb2222` and bbbb3333 please": "123",
		"dismiss AAAA1111, but keep bbbb2222":                "1",
		"dismiss aaaa":                                       "1",
		"dismiss bbbb":                                       "",
		"dismiss bbbb3":                                      "3",
		"dismiss a":                                          "",
		"dismiss aaaa11119":                                  "",
		"dismiss":                                            "",
		"dismiss aaaa1111\r\ndismiss bbbb2222":               "12",
		"dismiss bbbb3333\naaaa1111 is real.":                "3",
		"bbbb2222: false positive":                           "",
		"Do not dismiss aaaa1111":                            "",
	} {
		if got := dismissedBy(body, ""); got != want {
			t.Errorf("%q dismissed %q, want %q", body, got, want)
		}
	}
}

func FuzzParseCommands(f *testing.F) {
	f.Add("> quoted\n\n**Dismiss** `aaaa`, and bbbb2222\nundismiss aaaa1111")
	f.Fuzz(func(t *testing.T, body string) {
		if dismissedBy(body, "aaaa1111") != "" && !strings.Contains(strings.ToLower(body), "dismiss") {
			t.Errorf("%q dismissed a finding", body)
		}
	})
}

func TestWhoMayDismiss(t *testing.T) {
	s := newFixture(t)
	s.post(division(), rt.Bug("cart.go", 5, "step(5)", "Off the diff"))
	thread := s.Inline[0].GetID()
	_, report := s.mustReview(rt.Saying())
	outside := idOf(t, report, "Off the diff")
	say := func(login, association, body string) func() {
		//nolint:staticcheck // The field is gone only from events.
		return func() { s.Reply(thread, login, body).AuthorAssociation = &association }
	}
	for _, test := range []struct {
		name    string
		writers []string
		act     func()
		open    int
	}{
		{"a maintainer's reply", []string{"boss"}, say("boss", "NONE", "dismiss"), 1},
		{"a maintainer who agrees", []string{"boss"}, say("boss", "OWNER", "Confirmed. It was safe by design."), 2},
		{"a member who may only read", []string{"boss"}, say("intern", "MEMBER", "dismiss"), 2},
		{"the owner, if the token may not ask", nil, say("acme", "OWNER", "dismiss"), 1},
		{"a member, if the token may not ask", nil, say("colleague", "MEMBER", "dismiss"), 1},
		{"a resolver, if the token may not ask", nil, func() { s.Resolved[thread] = "boss" }, 1},
		{"a stranger, by association", nil, say("stranger", "NONE", "dismiss"), 2},
		{"a maintainer resolves", []string{"boss"}, func() { s.Resolved[thread] = "boss" }, 1},
		{"the author resolves", []string{"boss"}, func() { s.Resolved[thread] = githubtest.Author }, 2},
		{"the author resolves, by association", nil, func() { s.Resolved[thread] = githubtest.Author }, 2},
		{"by its id", []string{"boss"}, func() { s.Say("boss", "dismiss "+outside) }, 1},
	} {
		s.Writers, s.Inline, s.Resolved = test.writers, s.Inline[:1], map[int64]string{}
		test.act()
		model := rt.Saying()
		if _, report := s.mustReview(model); len(report.Findings) != test.open || len(model.Prompts()) > 0 {
			t.Errorf("%s: %d findings are open, want %d", test.name, len(report.Findings), test.open)
		}
	}
}

func TestADismissalLastsUntilItIsTakenBack(t *testing.T) {
	s := newFixture(t)
	for i := range 110 { // ours lands on the second page of threads
		s.Inline = append(s.Inline, &gh.PullRequestComment{ID: new(int64(i + 1)), Body: new("nit")})
	}
	s.post(division())
	ours := s.Inline[110]
	s.Writers = []string{"boss"}
	s.Resolved[ours.GetID()] = "boss"
	s.post(division())
	has(t, ours.GetBody(), "**Dismissed.** By boss, who resolved the thread.")

	s.Intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/graphql" {
			fmt.Fprint(w, `{"errors": [{"message": "API rate limit exceeded"}]}`)
			return
		}
		next.ServeHTTP(w, r)
	}
	s.post(division())
	has(t, s.notes+s.summary(), "did not say which threads are resolved", "No findings; 1 dismissed")

	s.Intercept, s.Resolved = nil, nil
	s.post()
	if has(t, s.summary(), "1 finding"); strings.Contains(ours.GetBody(), "Dismissed") {
		t.Error(ours.GetBody())
	}
}

func TestTheLaterCommandWins(t *testing.T) {
	s := newFixture(t)
	s.Writers = []string{"boss"}
	s.post(division())
	_, result := s.mustReview(rt.Saying())
	s.Say("boss", "dismiss "+result.Findings[0].ID[:5])
	s.post()
	has(t, s.summary(), "No findings; 1 dismissed")
	s.Reply(s.Inline[0].GetID(), githubtest.Author, "undismiss")
	s.post()
	has(t, s.summary(), "No findings; 1 dismissed")
	s.Reply(s.Inline[0].GetID(), "boss", "undismiss")
	s.post()
	has(t, s.summary(), "1 finding")
}

func TestADeletedSummaryLosesNoDismissalAndNoThread(t *testing.T) {
	s := newFixture(t)
	s.Writers = []string{"boss"}
	outside := rt.Bug("cart.go", 5, "step(5)", "Off the diff")
	s.post(division(), tax(), outside)
	_, result := s.mustReview(rt.Saying())
	s.Reply(s.Inline[0].GetID(), "boss", "dismiss")
	s.Say("boss", "dismiss "+idOf(t, result, outside.Title))
	s.post()

	// The model now rewords the dismissed finding, and misses the open one.
	s.Comments = s.Comments[1:]
	reworded := division()
	reworded.Title = "The divisor may be nought"
	for run := range 2 {
		s.post(reworded, outside)
		if strings.Contains(s.summary(), "summary was deleted") != (run == 0) {
			t.Errorf("run %d has the notes %q", run, s.notes)
		}
		has(t, s.summary(), "1 finding (1 high); 2 dismissed", "["+tax().Title+"]")
		s.want(1, 3, 2)
	}
}

func TestACommentDoesNotDismissAFileThatWasDeletedAndCameBack(t *testing.T) {
	s := newFixture(t)
	s.Writers = []string{"boss"}
	const line = "run(query + name)"
	injection := rt.Bug("scratch.go", 1, line, "SQL injection")
	s.repo.Write("scratch.go", line+"\n").Commit("add")
	s.post(injection)
	_, result := s.mustReview(rt.Saying())
	s.Say("boss", "dismiss "+result.Findings[0].ID)
	s.post(injection)
	has(t, s.summary(), "No findings; 1 dismissed")

	s.repo.Git("rm", "scratch.go")
	s.repo.Commit("delete")
	s.post()
	has(t, s.summary(), "No findings; 1 fixed")
	s.repo.Write("scratch.go", line+"\nserve()\n").Commit("add again")
	for range 2 {
		s.post(injection)
		has(t, s.summary(), "1 finding (1 high)")
	}
}

func TestTheAuthorCannotRenewADismissalThatWasTakenBack(t *testing.T) {
	s := newFixture(t)
	s.Writers = []string{"boss"}
	s.post(division())
	s.Resolved[s.Inline[0].GetID()] = "boss"
	s.post()
	has(t, s.summary(), "No findings; 1 dismissed")
	s.Resolved[s.Inline[0].GetID()] = githubtest.Author // after the maintainer reopened the thread
	s.post()
	has(t, s.summary(), "1 finding")
}

func TestResolvingAThreadThatNoLongerCountsHidesNothingLater(t *testing.T) {
	for _, status := range []finding.Status{finding.Fixed, finding.Older, finding.Refuted} {
		f := finding.Finding{ID: "aaaa1111", Rule: finding.RuleModel, Severity: finding.Low}
		result := &report.Report{}
		result.State.Records = []finding.Record{{Finding: f, Status: status}}
		m := Memory{commands: []command{{thread: f.ID, writer: true}}}
		m.applyCommands(&result.State)
		f.Severity = finding.Critical
		result.State.Records = finding.Add(result.State.Records, []finding.Record{{Finding: f}})
		if m.Complete(result); result.State.Records[0].Status != finding.Open {
			t.Errorf("a finding that was %s came back as %s", status, result.State.Records[0].Status)
		}
	}
}

func TestWhoHasWriteAccessOnGitea(t *testing.T) {
	const writers, readers = `{"units_map": {"repo.code": "write"}}`, `{"units_map": {"repo.code": "read"}}`
	for teams, want := range map[string]string{
		"":                                  "acme boss dev", // a person's repository
		"[" + writers + "]":                 "acme boss dev",
		"[" + writers + "," + readers + "]": "acme boss",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path.Base(r.URL.Path) {
			case "assignees":
				fmt.Fprint(w, `[{"login": "boss"}, {"login": "dev"}]`)
			case "teams":
				if teams == "" {
					w.WriteHeader(http.StatusMethodNotAllowed)
				}
				fmt.Fprint(w, teams)
			case "permissions": // can_write may come from a team of another repository
				fmt.Fprintf(w, `{"can_write": true, "is_owner": %t}`, strings.Contains(r.URL.Path, "boss"))
			default:
				w.WriteHeader(http.StatusForbidden)
			}
		}))
		t.Cleanup(server.Close)
		site := Site{dialect: gitea{}, apiURL: server.URL, repository: "acme/shop"}
		p := &pullRequest{Site: site, writers: map[string]bool{}}
		var got []string
		for _, login := range []string{"acme", "boss", "dev", "stranger"} {
			if can, err := p.canWrite(t.Context(), login); err != nil {
				t.Fatal(err)
			} else if can {
				got = append(got, login)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with the teams %s, the writers are %q", teams, got)
		}
	}
}

func TestAReplyThatNamesAnIDDismissesNoOtherFinding(t *testing.T) {
	for reply, want := range map[string]string{
		"dismiss id bbbb2222": "", "dismiss #bbbb2222": "", "dismiss finding BBBB": "", "dismiss bbbb": "",
		"dismiss bbbb22222": "", "dismiss _bbbb2222_": "", "dismiss:\n- bbbb2222": "", "dismiss id cccc4444": "",
		"dismiss id aaaa1111": "1", "dismiss: dead code": "1", "dismiss: we use sha256 here": "1",
		"> overflows above 65535\n\ndismiss": "1",
	} {
		if got := dismissedBy(reply, "aaaa1111"); got != want {
			t.Errorf("%q dismissed %q, want %q", reply, got, want)
		}
	}
}

func TestANumberInAReplyDoesNotPreventUndismiss(t *testing.T) {
	state := finding.State{Records: []finding.Record{{Finding: finding.Finding{ID: "aaaa1111"}, Status: finding.Open}}}
	var m Memory
	for _, reply := range []string{"dismiss", "undismiss, this caused incident 4711"} {
		c := parseCommands(comment{Body: reply}, "aaaa1111")[0]
		c.writer = true
		m.commands = append(m.commands, c)
	}
	m.applyCommands(&state)
	if got := state.Records[0].Status; got != finding.Open {
		t.Errorf("the finding is %v", got)
	}
}

func TestANumberInAReplyIsNotAnID(t *testing.T) {
	for _, reply := range []string{"dismiss: port 8080 is internal", "Dismiss, see issue 4711"} {
		if got := dismissedBy(reply, "aaaa1111"); got != "1" {
			t.Errorf("%q dismissed %q", reply, got)
		}
	}
}

func TestAnUnclearCommandGetsANote(t *testing.T) {
	open := func(id string) finding.Record {
		return finding.Record{Finding: finding.Finding{ID: id}, Status: finding.Open}
	}
	for _, reply := range []string{
		"dismiss cccc4444", "dismiss, unlike bbbb2222", "dismiss bbbb", "dismiss #bbb2222", "dismiss - (cccc4)",
		"dismiss and cccc4", "dismiss finding bbb2222", "undismiss bbbb", "dismiss #12345678",
	} {
		state := finding.State{Records: []finding.Record{open("aaaa1111"), open("bbbb2222"), open("bbbb3333")}}
		m := Memory{commands: parseCommands(comment{Body: reply, User: user{"boss"}}, "aaaa1111")}
		has(t, strings.Join(m.applyCommands(&state), "\n"), "not clear which finding boss means")
	}
}
