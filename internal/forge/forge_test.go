package forge

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func TestTheRepositoryComesFromARemote(t *testing.T) {
	site := Site{Name: "GitHub", APIURL: "https://api.github.com"}
	for address, want := range map[string]string{
		"git@github.com:acme/shop.git": "acme/shop", "https://me:pw@github.com/acme/shop/": "acme/shop",
		"ssh://git@ssh.github.com:443/acme/shop.git": "acme/shop", "https://gitlab.example/acme/shop.git": "", "/srv/shop": "",
	} {
		if got := site.repositoryAt(address); got != want {
			t.Errorf("%s: got %q", address, got)
		}
	}
	if got := (Site{APIURL: "https://example.test/git/api/v1"}).repositoryAt("https://example.test/git/acme/shop.git"); got != "acme/shop" {
		t.Errorf("below a folder: got %q", got)
	}
	repo := rt.NewRepo(t)
	if _, err := site.repository(t.Context(), repo.Dir); !strings.Contains(fault.From(err).Hint, "GITHUB_REPOSITORY") {
		t.Errorf("got %+v", fault.From(err))
	}
	repo.Git("remote", "add", "origin", "git@github.com:fork/shop.git")
	repo.Git("remote", "add", "upstream", "git@github.com:acme/shop.git")
	if name, err := site.repository(t.Context(), repo.Dir); name != "acme/shop" {
		t.Errorf("got %q, %v", name, err)
	}
}

func TestTheTokenStaysOnItsSite(t *testing.T) {
	for address, want := range map[string]bool{"https://github.com/a/b": true, "http://github.com/a/b": false, "https://github.example/a/b": false} {
		if (Site{APIURL: "https://api.github.com"}).holds(address) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
}

func TestARedirectOffTheSiteCarriesNoToken(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", "got:"+r.Header.Get("Authorization"))
	}))
	defer elsewhere.Close()
	site := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer site.Close()
	for address, want := range map[string]string{site.URL: "got:", elsewhere.URL: "got:Bearer token"} {
		api := &API{Site: Site{APIURL: address, Token: "token"}}
		var got string
		if err := api.Call(t.Context(), http.MethodGet, "user", nil, &got); err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestASecondaryLimitIsKnownByItsMessage(t *testing.T) {
	for message, limited := range map[string]bool{"You have exceeded a secondary rate limit.": true, "Resource not accessible by integration": false} {
		response := &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(message))}
		markSecondaryLimit(response)
		wait, again := pause(response, 1)
		if body, _ := io.ReadAll(response.Body); again != limited || limited && wait != time.Minute || string(body) != message {
			t.Errorf("%q: wait %v, again %t, body %q", message, wait, again, body)
		}
	}
}

func TestWhichRepliesDismiss(t *testing.T) {
	for want, replies := range map[bool][]string{
		true: {
			"dismiss", "/dismiss", "False positive, b is never 0.", "No, this is intentional.", "won’t fix", "WONTFIX", "Not a bug: see the caller.",
			"This is by design.", "Works as intended", "> Division by zero\n\nThat isn't a problem here.", "We accept the risk.", "Not a real bug.",
			"Working as designed", "Intended behaviour.", "The early return is deliberate since v2", "You can ignore this one.", "Safe to ignore", "Dismissing.",
			"Dismiss, we will fix it in the next release.", "**dismiss**", "This can be dismissed", "Acceptable risk 👍",
		},
		false: {
			"Thanks!", "Fixed in the next commit.", "This is not a false positive.", "Is this intentional?", "That wasn't intended.", "Don't dismiss this.",
			"> False positive\n\nI disagree.", "```\n// by design\n```", "Maybe a false positive", "If it is intentional, add a comment.",
			"The function is intended to return cents.", "Not a bug today, but let's fix it.", "This is unintended.", "Do not ignore this.",
			"I don't think this is a false positive.", "Right, the intended recipient never gets it.", "An attacker can ignore the limit.",
			"Yes, the caller will ignore it and crash.", "The dialog is dismissed twice.", "is this intentional", "Dismiss?", "Ignoring errors is bad.",
			"It was intentional, but you're right.", "A deliberate attack would work.", "The intended behaviour is to round.", "Dismiss only after a test.",
		},
	} {
		for _, reply := range replies {
			if dismisses(ownWords(reply)) != want {
				t.Errorf("%q: want %t", reply, want)
			}
		}
	}
}

func TestACommentDismissesOnlyTheFindingsThatItMeans(t *testing.T) {
	for comment, want := range map[string]string{
		"Dismiss `aaaa1111`, `bbbb2222` and cccc3333 please": "abc",
		"dismiss AAAA1111, but keep bbbb2222":                "a",
		"aaaa1111 needs fixing. bbbb2222: false positive":    "b",
		"dismiss cccc3333\nLook at aaaa1111 again.":          "c",
		"Do not dismiss aaaa1111 or bbbb2222":                "",
	} {
		got := ""
		for _, id := range []string{"aaaa1111", "bbbb2222", "cccc3333"} {
			if dismisses(wordsAbout(id, ownWords(comment))) {
				got += id[:1]
			}
		}
		if got != want {
			t.Errorf("%q dismissed %q, want %q", comment, got, want)
		}
	}
}

func TestALargeStateLosesItsFindingsLast(t *testing.T) {
	randomText := func(words int) (text string) {
		for range words {
			text += rand.Text()
		}
		return text
	}
	for records, wantWhole := range map[int]bool{40: true, 400: true, 1000: false} {
		state := finding.State{Reviewed: []string{"file"}}
		for range records {
			state.Records = append(state.Records, finding.Record{Status: finding.Open, Finding: finding.Finding{Severity: finding.High, Title: randomText(3), Body: randomText(100)}})
		}
		line, whole := packState(state)
		got, err := unpackState("marker\n" + line + "\ntext")
		// A file may count as reviewed only while all its findings are remembered.
		if err != nil || len(line) > stateBytes+100 || whole != wantWhole || (len(got.Records) == records) != whole || (len(got.Reviewed) > 0) != whole {
			t.Errorf("%d records gave %d in %d bytes, whole %t: %v", records, len(got.Records), len(line), whole, err)
		}
	}
}

func FuzzUnpackState(f *testing.F) {
	line, _ := packState(finding.State{Summary: "s", Records: []finding.Record{{Status: "odd"}}})
	f.Add("marker\n" + line)
	f.Fuzz(func(t *testing.T, summary string) {
		state, _ := unpackState(summary)
		for _, r := range state.Records {
			if _, err := finding.ParseSeverity(string(r.Severity)); err != nil {
				t.Error(err)
			}
		}
	})
}
