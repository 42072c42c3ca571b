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
	site := Site{name: "GitHub", apiURL: "https://api.github.com"}
	for address, want := range map[string]string{
		"git@github.com:acme/shop.git": "acme/shop", "https://me:pw@github.com/acme/shop/": "acme/shop",
		"ssh://git@ssh.github.com:443/acme/shop.git": "acme/shop",
		"https://gitlab.example/acme/shop.git":       "", "/srv/shop": "",
	} {
		if got := site.repositoryAt(address); got != want {
			t.Errorf("%s: got %q", address, got)
		}
	}
	below := Site{apiURL: "https://example.test/git/api/v1"}
	if got := below.repositoryAt("https://example.test/git/acme/shop.git"); got != "acme/shop" {
		t.Errorf("below a folder: got %q", got)
	}
	repo := rt.NewRepo(t)
	_, err := site.findRepository(t.Context(), repo.Dir)
	if !strings.Contains(fault.From(err).Hint, "GITHUB_REPOSITORY") {
		t.Errorf("got %+v", fault.From(err))
	}
	repo.Git("remote", "add", "origin", "git@github.com:fork/shop.git")
	repo.Git("remote", "add", "upstream", "git@github.com:acme/shop.git")
	if name, err := site.findRepository(t.Context(), repo.Dir); name != "acme/shop" {
		t.Errorf("got %q, %v", name, err)
	}
}

func TestTheTokenStaysOnItsSite(t *testing.T) {
	for address, want := range map[string]bool{
		"https://github.com/a/b": true, "http://github.com/a/b": false, "https://github.example/a/b": false,
	} {
		if (Site{apiURL: "https://api.github.com"}).holds(address) != want {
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
		api := &pullRequest{Site: Site{apiURL: address, token: "token"}}
		var got string
		if err := api.call(t.Context(), http.MethodGet, "user", nil, &got); err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestAFetchFollowsNoRedirectWithTheToken(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another port got %s", r.URL)
	}))
	defer elsewhere.Close()
	s := newFixture(t)
	s.Intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, ".git/") {
			next = http.RedirectHandler(elsewhere.URL+r.URL.RequestURI(), http.StatusFound)
		}
		next.ServeHTTP(w, r)
	}
	pull, err := FromEnv(s.getenv).Open(t.Context(), t.TempDir(), 7)
	if err != nil {
		t.Fatal(err)
	}
	defer pull.Close()
	if _, err := pull.Change(t.Context(), t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v", err)
	}
}

func TestASecondaryLimitIsKnownByItsMessage(t *testing.T) {
	for body, wait := range map[string]time.Duration{
		`{"message": "You have exceeded a secondary rate limit."}`: time.Minute,
		`{"message": "Resource not accessible by integration"}`:    0,
		`<html>Forbidden</html>`:                                   0,
	} {
		response := &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(body))}
		refused := readRefusal(response)
		if refused.wait != wait || Denied(refused) != (wait == 0) {
			t.Errorf("%s: got %+v", body, refused)
		}
	}
}

func randomText(words int) (text string) {
	for range words {
		text += rand.Text()
	}
	return text
}

func TestALargeStateLosesItsDismissalsLast(t *testing.T) {
	for records, fits := range map[int]bool{40: true, 400: true, 1000: false} {
		state := finding.State{Reviewed: []string{"file"}}
		for i := range records {
			f := finding.Finding{ID: fmt.Sprint(i), Severity: finding.High, Title: randomText(3), Body: randomText(100)}
			state.Records = append(state.Records, finding.Record{Status: finding.Open, Finding: f})
		}
		last := &state.Records[records-1]
		last.Status = finding.Dismissed
		line, whole := packState(state, summaryStateBytes)
		got, err := unpackState("marker\n" + line + "\ntext")
		if err != nil || len(line) > summaryStateBytes+100 || (len(got.Records) == records) != fits || whole != fits {
			t.Errorf("%d records gave %d in %d bytes, whole %t: %v", records, len(got.Records), len(line), whole, err)
		}
		// A file may count as reviewed only while all its findings are remembered.
		if (len(got.Reviewed) > 0) != fits || got.Find(last.ID) == nil {
			t.Errorf("of %d records, the dismissal is %v, and reviewed are %q", records, got.Find(last.ID),
				got.Reviewed)
		}
	}
}

func TestAStateWithTooManyFilesIsNotWhole(t *testing.T) {
	var state finding.State
	for range 4000 {
		state.Reviewed = append(state.Reviewed, randomText(1))
	}
	if _, whole := packState(state, summaryStateBytes); whole {
		t.Error("the fingerprints were dropped, but the state is called whole")
	}
}

func FuzzUnpackState(f *testing.F) {
	line, _ := packState(finding.State{Summary: "s", Records: []finding.Record{{Status: "odd"}}}, summaryStateBytes)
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
