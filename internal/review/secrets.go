package review

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const (
	secretAdvice = "Keep it out of the repository and read it from the environment or a secret store. If it is real and was ever pushed, revoke it."
	allowAdvice  = "If it is no secret, put `" + allowMark + "` in a comment on its line."
	allowMark    = "gemini-consult:allow"
	// maxPerFile bounds the findings of one file. The last stands for the rest.
	maxPerFile = 5
)

// A secret is one that the change adds, at the first of its lines that is new.
type secret struct {
	rule    string
	certain bool // false for a guess from a name or a context
	allowed bool // marked as no secret
	line    line
	// key tells a certain secret from others, so that dismissing one hides no other.
	key string
}

// findSecrets redacts the files in place. The model cannot report what it never
// sees, so the added secrets come back as findings of ours. Unsent files are only searched.
func (c *Change) findSecrets(r *redact.Redactor, files, unsent []*file) (findings []Finding, notes []string) {
	var allowed atomic.Int32
	added := func(f *file) []secret {
		all := f.redactCurrent(r)
		secrets := slices.DeleteFunc(all, func(s secret) bool { return s.allowed })
		allowed.Add(int32(len(all) - len(secrets)))
		return secrets
	}
	findings = slices.Concat(
		search(files, func(f *file) []Finding {
			f.redactDeleted(r) // first, while the lines that both sides share are intact
			return sentSecrets(f, added(f))
		}),
		search(unsent, func(f *file) []Finding { return unsentSecrets(f, added(f)) }),
		search(c.files, func(f *file) []Finding {
			if f.removed || !window.IsCredentialFile(f.path) {
				return nil
			}
			return credentialFile(f, added(f))
		}),
	)
	if n := int(allowed.Load()); n > 0 {
		notes = append(notes, fmt.Sprintf("Marked in the code as no secret, and so not counted: %s.", text.Plural(n, "added line")))
	}
	return findings, notes
}

// summarize makes one finding of some secrets, at the first.
func summarize(f *file, secrets []secret, severity Severity, title, body string) Finding {
	if len(secrets) > 1 {
		body += fmt.Sprintf(" It is the first of %d added to this file.", len(secrets))
	}
	finding := Finding{
		ID: newID(ruleSecret, each(secrets, func(s secret) string { return s.key })), Rule: ruleSecret, Severity: severity,
		Title: fmt.Sprintf("%s (%s)", title, secrets[0].rule), Body: body + " " + secretAdvice + " " + allowAdvice,
	}
	finding.putOn(f, InDiff, hunk{secrets[0].line})
	return finding
}

// byCertainty parts the recognised secrets from the guesses.
func byCertainty(secrets []secret) (certain, guessed []secret) {
	for _, s := range secrets {
		if s.certain {
			certain = append(certain, s)
		} else {
			guessed = append(guessed, s)
		}
	}
	return certain, guessed
}

// sentSecrets makes a critical finding of each recognised secret, and one low finding of all the guesses.
func sentSecrets(f *file, secrets []secret) (findings []Finding) {
	certain, guessed := byCertainty(secrets)
	for i := range min(len(certain), maxPerFile) {
		covered := certain[i : i+1]
		if i == maxPerFile-1 {
			covered = certain[i:]
		}
		findings = append(findings, summarize(f, covered, Critical, "Possible secret added", "This line looks like a credential, so it was hidden from the model."))
	}
	if len(guessed) > 0 {
		finding := summarize(f, guessed, Low, "Possible password added", "By its name or its place this may be a secret, so it was hidden from the model.")
		finding.ID = newID(ruleSecret, cmp.Or(f.oldPath, f.path))
		findings = append(findings, finding)
	}
	return findings
}

// unsentSecrets gives one finding to a skipped file that gains a recognised secret. A guess there is mostly a checksum
// or a minified name. It quotes nothing, since a line may be a whole bundle or somebody's record.
func unsentSecrets(f *file, secrets []secret) []Finding {
	certain, _ := byCertainty(secrets)
	if len(certain) == 0 {
		return nil
	}
	finding := summarize(f, certain, Critical, "Possible secret added", "This line of a file that was not sent looks like a credential.")
	finding.Quote = ""
	return []Finding{finding}
}

// credentialFile reports a credential file that the change adds, or adds a secret to. It quotes nothing.
func credentialFile(f *file, secrets []secret) []Finding {
	certain, _ := byCertainty(secrets)
	isNew := f.created && (f.binary || len(f.hunks) > 0) || !window.IsCredentialFile(f.oldPath)
	if !isNew && len(secrets) == 0 {
		return nil
	}
	finding := Finding{
		ID:   newID(ruleCredential, path.Base(f.path), each(secrets, func(s secret) string { return s.key })),
		Path: f.path, Place: WholeFile, Severity: High, Rule: ruleCredential, Title: "Credential file added",
		Body: "A file of this name usually holds a secret, so it was not sent to the model. " + secretAdvice,
	}
	if !isNew {
		finding.Title = "Possible secret added to a credential file"
	}
	if len(certain) > 0 {
		finding.Severity = Critical
	}
	return []Finding{finding}
}

// redactedLines counts the lines that the model is shown with a placeholder.
func redactedLines(files []*file) (n int) {
	for _, f := range files {
		for _, l := range slices.Concat(f.shown()...) {
			if l.redacted {
				n++
			}
		}
	}
	return n
}

// search looks at the files side by side.
func search(files []*file, look func(*file) []Finding) []Finding {
	found := make([][]Finding, len(files))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		g.Go(func() error {
			found[i] = look(f)
			return nil
		})
	}
	_ = g.Wait() // none fails
	return slices.Concat(found...)
}

// redactDeleted and redactCurrent treat each side as the text that it is, so that
// a secret of many lines is recognised although the change touches only its middle.
func (f *file) redactDeleted(r *redact.Redactor) {
	for _, h := range f.hunks {
		if !slices.ContainsFunc(h, line.deleted) {
			continue
		}
		old := h.on(before)
		old.redact(r)
		for i, l := range h {
			if l.deleted() {
				h[i] = old[l.old-old[0].old]
			}
		}
	}
}

func (f *file) redactCurrent(r *redact.Redactor) (added []secret) {
	for _, h := range f.hunks {
		original, current := h.on(after), h.on(after)
		for _, found := range current.redact(r) {
			lines := current[found.Line-1 : found.EndLine]
			i := slices.IndexFunc(lines, line.added)
			if i < 0 {
				continue
			}
			s := secret{rule: found.Rule, certain: found.Certain, line: lines[i]}
			if s.certain { // a digest of a password would let it be guessed
				s.key = digest(strings.TrimSpace(original[found.Line-1 : found.EndLine].text()))
			}
			first := found.Line - 1
			if len(lines) > 1 { // a key's own lines can hold no comment
				first = max(first-1, 0)
			}
			s.allowed = text.Mentions(original[first:found.EndLine].text(), allowMark, "gitleaks:allow", "pragma: allowlist secret")
			added = append(added, s)
		}
		for i, l := range h {
			if !l.deleted() {
				h[i] = current[l.new-current[0].new]
			}
		}
	}
	return added
}

func (h hunk) redact(r *redact.Redactor) []redact.Finding {
	clean, found := r.Redact(h.text())
	if len(found) == 0 {
		return nil
	}
	lines := strings.Split(clean, "\n")
	for i := range h {
		h[i].redacted = h[i].text != lines[i] && redact.HasPlaceholder(lines[i])
		h[i].text = lines[i]
	}
	for i := range found {
		found[i].EndLine = min(found[i].EndLine, len(h))
	}
	return found
}
