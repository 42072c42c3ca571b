package review

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	secretAdvice = "Keep it out of the repository and read it from the environment or a secret store. If it is real and was ever pushed, revoke it."
	allowAdvice  = "If it is no secret, put `" + change.AllowMark + "` in a comment on its line."
	// maxPerFile bounds the findings of one file. The last stands for the rest.
	maxPerFile = 5
)

// secretFindings reports the secrets that a file gains. The model cannot report them, because it never sees them.
func secretFindings(f *file, isSent bool) []finding.Finding {
	var sent, unsent []change.Secret
	for _, s := range f.Secrets {
		switch {
		case s.Allowed:
		case isSent && !s.Unsent:
			sent = append(sent, s)
		default:
			unsent = append(unsent, s)
		}
	}
	if access.IsCredentialFile(f.Path) && !f.Removed {
		return credentialFile(f, unsent)
	}
	return append(sentSecrets(f, sent), unsentSecrets(f, unsent)...)
}

func countAllowed(files []*change.File) (n int) {
	for _, f := range files {
		for _, s := range f.Secrets {
			if s.Allowed {
				n++
			}
		}
	}
	return n
}

// summarize makes one finding of some secrets, at the first.
func summarize(f *file, secrets []change.Secret, severity finding.Severity, title, body string) finding.Finding {
	if len(secrets) > 1 {
		body += fmt.Sprintf(" It is the first of %d added to this file.", len(secrets))
	}
	found := finding.Finding{
		ID: finding.NewID(finding.RuleSecret, text.Each(secrets, func(s change.Secret) string { return s.Key })), Rule: finding.RuleSecret, Severity: severity,
		Title: fmt.Sprintf("%s (%s)", title, secrets[0].Rule), Body: body + " " + secretAdvice + " " + allowAdvice,
	}
	putOn(&found, f, finding.InDiff, change.Hunk{secrets[0].Line})
	return found
}

// byCertainty parts the recognised secrets from the guesses.
func byCertainty(secrets []change.Secret) (certain, guessed []change.Secret) {
	for _, s := range secrets {
		if s.Certain {
			certain = append(certain, s)
		} else {
			guessed = append(guessed, s)
		}
	}
	return certain, guessed
}

// sentSecrets makes a critical finding of each recognised secret, and one low finding of all the guesses.
func sentSecrets(f *file, secrets []change.Secret) (findings []finding.Finding) {
	certain, guessed := byCertainty(secrets)
	for i := range min(len(certain), maxPerFile) {
		covered := certain[i : i+1]
		if i == maxPerFile-1 {
			covered = certain[i:]
		}
		findings = append(findings, summarize(f, covered, finding.Critical, "Possible secret added", "This line looks like a credential, so it was hidden from the model."))
	}
	if len(guessed) > 0 {
		found := summarize(f, guessed, finding.Low, "Possible password added", "By its name or its place this may be a secret, so it was hidden from the model.")
		found.ID = finding.NewID(finding.RuleSecret, cmp.Or(f.OldPath, f.Path))
		findings = append(findings, found)
	}
	return findings
}

// unsentSecrets gives one finding to a skipped file that gains a recognised secret. A guess there is mostly a checksum
// or a minified name. It quotes nothing, since a line may be a whole bundle or somebody's record.
func unsentSecrets(f *file, secrets []change.Secret) []finding.Finding {
	certain, _ := byCertainty(secrets)
	if len(certain) == 0 {
		return nil
	}
	found := summarize(f, certain, finding.Critical, "Possible secret added", "This line of a file that was not sent looks like a credential.")
	found.Quote = ""
	return []finding.Finding{found}
}

// credentialFile reports a credential file that the change adds, or adds a secret to. It quotes nothing.
func credentialFile(f *file, secrets []change.Secret) []finding.Finding {
	certain, _ := byCertainty(secrets)
	isNew := f.Created && !f.Empty || !access.IsCredentialFile(f.OldPath)
	if !isNew && len(secrets) == 0 {
		return nil
	}
	found := finding.Finding{
		ID:   finding.NewID(finding.RuleCredential, path.Base(f.Path), text.Each(secrets, func(s change.Secret) string { return s.Key })),
		Path: f.Path, Place: finding.WholeFile, Severity: finding.High, Rule: finding.RuleCredential, Title: "Credential file added",
		Body: "A file of this name usually holds a secret, so it was not sent to the model. " + secretAdvice,
	}
	if !isNew {
		found.Title = "Possible secret added to a credential file"
	}
	if len(certain) > 0 {
		found.Severity = finding.Critical
	}
	return []finding.Finding{found}
}

// redactedLines counts the lines that the model is shown with a placeholder.
func redactedLines(files []*file) (n int) {
	for _, f := range files {
		for _, l := range slices.Concat(f.shown...) {
			if l.Redacted {
				n++
			}
		}
	}
	return n
}
