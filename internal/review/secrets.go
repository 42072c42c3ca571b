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

// redactAll replaces the files' secrets in place. Gemini cannot report what it
// never sees, so each added secret comes back as a finding.
func (c *Change) redactAll(r *redact.Redactor, files []*file) (findings []Finding, shown int) {
	found := make([][]Finding, len(files))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		g.Go(func() error {
			if c.partial {
				c.widen(f)
			}
			found[i] = f.redact(r)
			return nil
		})
	}
	_ = g.Wait() // none fails
	for _, f := range files {
		for _, h := range f.around(contextLines) {
			for _, l := range h {
				if l.redacted {
					shown++
				}
			}
		}
	}
	return slices.Concat(found...), shown
}

// redact treats each side as the text that it is, so that a secret of many lines
// is recognised although the change touches only its middle.
func (f *file) redact(r *redact.Redactor) []Finding {
	var findings []Finding
	for _, h := range f.hunks {
		if slices.ContainsFunc(h, line.deleted) {
			// The shared lines must reach the second pass intact.
			old := h.on(before)
			old.redact(r)
			for i, l := range h {
				if l.deleted() {
					h[i] = old[l.old-old[0].old]
				}
			}
		}
		current := h.on(after)
		secrets := current.redact(r)
		for i, l := range h {
			if !l.deleted() {
				h[i] = current[l.new-current[0].new]
			}
		}
		for _, secret := range secrets {
			lines := current[secret.Line-1 : secret.EndLine]
			if i := slices.IndexFunc(lines, line.added); i >= 0 {
				finding := Finding{
					Severity: Critical, Rule: ruleSecret, Title: fmt.Sprintf("Possible secret added (%s)", secret.Rule),
					Body: "This line looks like a credential, so it was hidden from Gemini. " + secretAdvice,
				}
				finding.settle(f, InDiff, lines[i:i+1])
				findings = append(findings, finding)
			}
		}
	}
	return findings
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
		switch hasSecret := len(f.redact(r)) > 0; {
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
