package review

import (
	"crypto/sha512"
	"encoding/base64"
	"strings"
	"testing"

	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

const token = "ghp_" + "Zx81kQm3Vt7LpR2aYc9WbN4sHd6JfG0uEo5T"

func keyLine(seed byte) string {
	sum := sha512.Sum384([]byte{seed})
	return base64.StdEncoding.EncodeToString(sum[:])
}

// privateKey returns a key file's text, whose 21st line depends on middle.
func privateKey(middle byte) string {
	text := "-----BEGIN RSA " + "PRIVATE KEY-----\n"
	for i := range byte(40) {
		if i == 19 {
			i = middle
		}
		text += keyLine(i) + "\n"
	}
	return text + "-----END RSA " + "PRIVATE KEY-----\n"
}

func everyFormat(t testing.TB, r *Report) string {
	t.Helper()
	asJSON, err := r.JSON()
	if err != nil {
		t.Fatal(err)
	}
	sarif, err := r.SARIF()
	if err != nil {
		t.Fatal(err)
	}
	return r.Text(false) + r.Markdown(nil, 0) + asJSON + sarif
}

func TestAnAddedSecretIsOurFindingAndReachesNobody(t *testing.T) {
	assign := `	auth := "` + token + `"`
	repo := rt.NewRepo(t).Write("added.go", rt.Source(9, nil), "deleted.go", assign+"\nrest()\n", "kept.go", assign+"\n")
	repo.Commit("first")
	repo.Git("switch", "--quiet", "--create", "feature")
	repo.Write("added.go", rt.Source(9, rt.Edits{5: assign}), "deleted.go", "rest()\n", "kept.go", assign+"\nsend(auth)\n")
	repo.Commit("Use " + token)

	echo := rt.Bug("kept.go", 1, `auth := "[REDACTED:`, "Sent in the clear")
	echo.Body, echo.Suggestion = "It is "+token, `	auth := hide("[REDACTED:github-pat]")`
	model := rt.Saying(echo)
	report := run(t, model, local(t, repo, Selection{Base: "main"}))
	lacks(t, model.Sent()+everyFormat(t, report), token, "hide(")
	has(t, report.Text(false), "2 findings", "added.go:5: critical: Possible secret added", "kept.go:1: high: Sent in the clear")
	if report.Redactions != 3 {
		t.Errorf("%d redactions, want 3", report.Redactions)
	}
}

func TestAChangeInsideAKeyShowsNoneOfIt(t *testing.T) {
	repo := rt.NewRepo(t).Write("fixture.go", privateKey(100))
	repo.Commit("first")
	repo.Write("fixture.go", privateKey(101))
	for _, c := range []*Change{local(t, repo, Selection{}), patch(t, repo.Dir, repo.Git("diff"))} {
		model := rt.Saying()
		report := run(t, model, c)
		lacks(t, model.Sent()+everyFormat(t, report), keyLine(100), keyLine(101), keyLine(18), keyLine(20))
		has(t, report.Text(false), "fixture.go:21: critical")
	}
}

func TestCredentialFiles(t *testing.T) {
	settings := strings.Repeat("PLAIN=hush\n", 20)
	repo := rt.NewRepo(t).Write(".npmrc", "a=hush\n", "prod.env", "A=hush\n", "old/.env", settings, "gone/.env", "B=hush\n")
	repo.Commit("first")
	repo.Git("mv", "old/.env", "settings.ini")
	repo.Git("rm", "--quiet", "gone/.env")
	repo.Write(".env", "C=hush\n", ".npmrc", "a=hush\nb=hush\n", "prod.env", "A=hush\nT="+token+"\n", "settings.ini", settings+"D=hush\n", "a.go", "a\n")
	model := rt.Saying(rt.Bug(".env", 1, "C=hu", "A guess at hidden text"))
	report := run(t, model, local(t, repo, Selection{}))
	has(t, report.Text(false), "2 findings (1 critical, 1 high); 1 unverified", "\n.env: high: Credential file added",
		"prod.env: critical: Possible secret added", "settings.ini: credential file", "gone/.env: credential file")
	lacks(t, model.Sent()+everyFormat(t, report), "hush", token)
}
