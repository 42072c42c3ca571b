package review

import (
	"fmt"
	"path"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	secretAdvice = " Keep it out of the repository and read it from the environment or a secret store." +
		" If it is real and was ever pushed, revoke it."
	allowAdvice = " If it is no secret, put `" + change.AllowMark + "` in a comment on its line. On a branch or a" +
		" pull request that mark counts only once it is in the base, so dismiss this finding too."
	// maxPerFile limits the critical findings for one file. The last finding covers all the remaining secrets.
	maxPerFile = 5
)

// secretFindings reports the secrets that the change adds to a file. The model cannot report them, because they are
// redacted. A secret is "recognised" if it has a known format, and "guessed" if only its name or place suggests one.
//
// In lines that are sent, each recognised secret is a critical finding, and all the guessed secrets together are one
// low finding.
//
// In lines that are not sent, all the recognised secrets together are one finding. It quotes nothing, because such a
// line may be a whole bundle or a person's record. Guesses in those lines are ignored, because most are checksums or
// minified names.
func secretFindings(f *file, secrets []change.Secret, isSent bool) (findings []finding.Finding) {
	if access.IsCredentialFile(f.Path) {
		return credentialFile(f, secrets)
	}
	var certain, guessed, unsent []change.Secret
	for _, s := range secrets {
		switch shown := isSent && !s.Unsent && len(s.Line.Text) <= maxLineBytes; {
		case shown && s.Certain:
			certain = append(certain, s)
		case shown:
			guessed = append(guessed, s)
		case s.Certain:
			s.Line.Text = ""
			unsent = append(unsent, s)
		}
	}
	for i := range min(len(certain), maxPerFile) {
		covered := certain[i : i+1]
		if i == maxPerFile-1 {
			covered = certain[i:]
		}
		const body = "This line looks like a credential, so it was hidden from the model."
		findings = append(findings, summarize(f, covered, body))
	}
	if len(guessed) > 0 {
		found := summarize(f, guessed,
			"By its name or its place this may be a secret, so it was hidden from the model.")
		found.ID, found.Severity = finding.NewID(finding.RuleSecret, f.OldPath), finding.Low
		found.Title = fmt.Sprintf("Possible password added (%s)", guessed[0].Rule)
		findings = append(findings, found)
	}
	if len(unsent) > 0 {
		findings = append(findings, summarize(f, unsent, "This line, which was not sent, looks like a credential."))
	}
	return findings
}

func keys(secrets []change.Secret) []string {
	return text.Each(secrets, func(s change.Secret) string { return s.Key })
}

// summarize makes one critical finding for all the secrets, and puts it on the line of the first.
func summarize(f *file, secrets []change.Secret, body string) finding.Finding {
	if len(secrets) > 1 {
		body += fmt.Sprintf(" It is the first of %d added to this file.", len(secrets))
	}
	found := finding.Finding{
		ID: finding.NewID(finding.RuleSecret, keys(secrets)), Rule: finding.RuleSecret, Severity: finding.Critical,
		Title: fmt.Sprintf("Possible secret added (%s)", secrets[0].Rule), Body: body + secretAdvice + allowAdvice,
	}
	putOn(&found, f, finding.InDiff, change.Hunk{secrets[0].Line})
	return found
}

// credentialFile reports a credential file to which the change adds a secret. The finding quotes nothing.
//
// A file is not reported for its name alone, with one exception: a new file in a format whose secret no search can
// recognise, such as a key store.
func credentialFile(f *file, secrets []change.Secret) []finding.Finding {
	isBare := f.Binary || path.Ext(f.Path) == ".key" || path.Ext(f.Path) == ".pgpass"
	if len(secrets) == 0 && (!f.Created || !isBare) {
		return nil
	}
	found := finding.Finding{
		ID:   finding.NewID(finding.RuleCredential, path.Base(f.Path), keys(secrets)),
		Path: f.Path, Place: finding.WholeFile, Severity: finding.High, Rule: finding.RuleCredential,
		Title: "Credential file added",
		Body:  "This file seems to hold a secret. It was not sent to the model." + secretAdvice,
	}
	if !f.Created {
		found.Title = "Possible secret added to a credential file"
	}
	if slices.ContainsFunc(secrets, func(s change.Secret) bool { return s.Certain }) {
		found.Severity = finding.Critical
	}
	return []finding.Finding{found}
}

// redactedLines counts the lines that the model is shown with a placeholder.
func redactedLines(files []*file) (n int) {
	for _, f := range files {
		for _, h := range f.shown {
			for _, l := range h {
				if l.Redacted {
					n++
				}
			}
		}
	}
	return n
}
