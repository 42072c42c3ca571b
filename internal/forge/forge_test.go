package forge

import (
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/review"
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
		},
		false: {
			"Thanks!", "Fixed in the next commit.", "This is not a false positive.", "Is this intentional?", "That wasn't intended.", "Don't dismiss this.",
			"> False positive\n\nI disagree.", "```\n// by design\n```", "Maybe a false positive", "If it is intentional, add a comment.",
			"The function is intended to return cents.", "Not a bug today, but let's fix it.", "This is unintended.", "Do not ignore this.",
			"I don't think this is a false positive.",
		},
	} {
		for _, reply := range replies {
			if dismisses(ownWords(reply)) != want {
				t.Errorf("%q: want %t", reply, want)
			}
		}
	}
}

func TestALargeStateLosesItsFindingsLast(t *testing.T) {
	noise := func(words int) (text string) {
		for range words {
			text += rand.Text()
		}
		return text
	}
	for records, wantWhole := range map[int]bool{40: true, 400: false} {
		state := review.State{Reviewed: []string{"file"}}
		for range records {
			state.Records = append(state.Records, review.Record{Status: review.Open, Finding: review.Finding{Severity: review.High, Body: noise(100)}})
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
	line, _ := packState(review.State{Summary: "s", Records: []review.Record{{Status: "odd"}}})
	f.Add("marker\n" + line)
	f.Fuzz(func(t *testing.T, summary string) {
		state, _ := unpackState(summary)
		for _, r := range state.Records {
			if _, err := review.ParseSeverity(string(r.Severity)); err != nil {
				t.Error(err)
			}
		}
	})
}
