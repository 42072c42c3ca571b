// Package redact replaces secrets in text. Call [New] once, then [Redactor.Redact].
package redact

import (
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/detect"
)

const placeholderPrefix = "[REDACTED:"

// Finding says where a secret was. Lines are 1-based.
type Finding struct {
	Rule          string
	Line, EndLine int
}

// Redactor replaces secrets. It is safe for concurrent use.
type Redactor struct {
	literals []string
	detector func() *detect.Detector
}

// New returns a Redactor that also replaces the given exact secrets.
func New(literals ...string) *Redactor {
	r := &Redactor{detector: sync.OnceValue(func() *detect.Detector {
		d, err := detect.NewDetectorDefaultConfig()
		if err != nil {
			panic(err)
		}
		d.IgnoreGitleaksAllow = true
		return d
	})}
	for _, l := range literals {
		if l = strings.TrimSpace(l); len(l) >= 8 {
			r.literals = append(r.literals, l)
		}
	}
	return r
}

// Warm does the costly set-up now.
func (r *Redactor) Warm() { r.detector() }

// Redact returns text with each secret replaced, and where they were.
func (r *Redactor) Redact(text string) (clean string, found []Finding) {
	replace := func(rule, secret string) {
		for !HasPlaceholder(secret) {
			before, after, ok := strings.Cut(text, secret)
			if !ok {
				return
			}
			line, more := 1+strings.Count(before, "\n"), strings.Count(secret, "\n")
			found = append(found, Finding{rule, line, line + more})
			text = before + placeholderPrefix + rule + "]" + strings.Repeat("\n", more) + after
			if strings.Contains(placeholderPrefix+rule+"]", secret) {
				return
			}
		}
	}
	for _, l := range r.literals {
		replace("known-secret", l)
	}
	for _, f := range r.detector().DetectString(text) {
		replace(f.RuleID, f.Secret)
	}
	return text, found
}

// HasPlaceholder reports whether text holds a placeholder.
func HasPlaceholder(text string) bool { return strings.Contains(text, placeholderPrefix) }
