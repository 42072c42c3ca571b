package review

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const secretAdvice = "Keep it out of the repository and read it from the environment or a secret store. If it is real and was ever pushed, revoke it."

// A secret is one that the change adds, at the first of its lines that is new.
type secret struct {
	rule string
	line line
}

func (s secret) finding(f *file, body string) Finding {
	finding := Finding{Severity: Critical, Rule: ruleSecret, Title: fmt.Sprintf("Possible secret added (%s)", s.rule), Body: body + " " + secretAdvice}
	finding.settle(f, InDiff, hunk{s.line})
	return finding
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

// redactAll replaces the files' secrets in place. Gemini cannot report what it
// never sees, so each added secret comes back as a finding.
func (c *Change) redactAll(r *redact.Redactor, files []*file) (findings []Finding, shown int) {
	findings = search(files, func(f *file) []Finding {
		f.redactDeleted(r) // first, while the lines that both sides share are intact
		return each(f.redactCurrent(r), func(s secret) Finding {
			return s.finding(f, "This line looks like a credential, so it was hidden from Gemini.")
		})
	})
	for _, f := range files {
		for _, h := range f.shown() {
			for _, l := range h {
				if l.redacted {
					shown++
				}
			}
		}
	}
	return findings, shown
}

// unsentSecrets gives one finding to each skipped file that gains a secret. It
// quotes nothing, since a line there may be a whole bundle or somebody's record.
func unsentSecrets(r *redact.Redactor, files []*file) []Finding {
	return search(files, func(f *file) []Finding {
		// These rules go by a nearby word, and take a checksum in go.sum or a minified name for a secret.
		secrets := slices.DeleteFunc(f.redactCurrent(r), func(s secret) bool { return s.rule == "generic-api-key" || s.rule == "password" })
		if len(secrets) == 0 {
			return nil
		}
		body := "This line looks like a credential."
		if len(secrets) > 1 {
			body = fmt.Sprintf("This line looks like a credential, the first of %d added to this file.", len(secrets))
		}
		finding := secrets[0].finding(f, body+" The file was not sent to Gemini.")
		finding.Quote = ""
		return []Finding{finding}
	})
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
		current := h.on(after)
		for _, found := range current.redact(r) {
			lines := current[found.Line-1 : found.EndLine]
			if i := slices.IndexFunc(lines, line.added); i >= 0 {
				added = append(added, secret{found.Rule, lines[i]})
			}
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

// credentialFindings reports the credential files that the change adds, or adds
// a secret to. It quotes nothing from them.
func (c *Change) credentialFindings(r *redact.Redactor) []Finding {
	var findings []Finding
	for _, f := range c.files {
		if f.removed || !window.IsCredentialFile(f.path) {
			continue
		}
		finding := Finding{
			Path: f.path, Place: WholeFile, Severity: High, Rule: ruleCredential, Title: "Credential file added",
			Body: "A file of this name usually holds a secret, so it was not sent to Gemini. " + secretAdvice,
		}
		isNew := f.created && (f.binary || len(f.hunks) > 0) || !window.IsCredentialFile(f.oldPath)
		switch hasSecret := len(f.redactCurrent(r)) > 0; {
		case hasSecret && isNew:
			finding.Severity = Critical
		case hasSecret:
			finding.Severity, finding.Title = Critical, "Possible secret added to a credential file"
		case !isNew:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}
