package change

import (
	"context"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Secret describes a key or password that a change adds. It does not hold the value.
type Secret struct {
	Rule    string // the redaction rule that found it
	Certain bool   // false if it was guessed, as from a variable's name
	Allowed bool   // a comment such as AllowMark says that it is not a secret
	Unsent  bool   // it is in a notebook's outputs, which the model never sees
	Line    Line   // the first of its lines that is new, redacted
	// Key identifies a secret that is Certain, so that dismissing it does not dismiss other secrets in the file.
	Key string
}

// AllowMark is the comment that marks a line as holding no secret.
const AllowMark = "gemini-consult:allow"

var allowMarks = []string{AllowMark, "gitleaks:allow", "pragma: allowlist secret"}

// redactDeleted redacts the deleted lines. The old side of each hunk is redacted as one text, so that a secret of many
// lines is recognised even if the change touches only its middle.
func (f *File) redactDeleted(ctx context.Context, r *redact.Redactor) {
	for _, h := range f.Hunks {
		if !slices.ContainsFunc(h, Line.Deleted) {
			continue
		}
		old := h.On(Before)
		old.redact(ctx, r)
		for i, l := range h {
			if l.Deleted() {
				h[i] = old[l.Old-old[0].Old]
			}
		}
	}
}

// redactCurrent redacts the new side of each hunk, and returns the secrets that the change adds. With onlyOldMarks, an
// allow mark counts only on a line that is unchanged, or that differs from a deleted line in nothing but its secret
// and its indentation.
func (f *File) redactCurrent(ctx context.Context, r *redact.Redactor, onlyOldMarks bool) (added []Secret) {
	for _, h := range f.Hunks {
		current := h.On(After)
		all := current.redact(ctx, r)
		if len(all) == 0 {
			continue
		}
		original, deleted := h.On(After), map[string]bool{}
		for i, l := range h {
			if l.Deleted() {
				deleted[strings.TrimSpace(l.Text)] = true
			} else {
				h[i] = current[l.New-current[0].New]
			}
		}
		// The mark is looked for in the original line, because redaction may have replaced it.
		isMark := func(l Line) bool {
			return text.Mentions(original[l.New-original[0].New].Text, allowMarks...) &&
				(!onlyOldMarks || !l.Added() || deleted[strings.TrimSpace(l.Text)])
		}
		for _, found := range all {
			first := found.Line - 1
			lines := current[first:found.EndLine]
			i := slices.IndexFunc(lines, Line.Added)
			if i < 0 {
				continue
			}
			s := Secret{Rule: found.Rule, Certain: found.Certain, Line: lines[i]}
			// A secret that is not Certain gets no key. It may be a password, which could be guessed from its digest.
			if s.Certain {
				s.Key = text.Digest(strings.TrimSpace(original[first:found.EndLine].Text()))
			}
			// The lines of a private key cannot hold a comment, so its mark may be on the line above.
			if len(lines) > 1 {
				first = max(first-1, 0)
			}
			s.Allowed = slices.ContainsFunc(current[first:found.EndLine], isMark)
			added = append(added, s)
		}
	}
	return added
}

// redact replaces the secrets in the lines of h, which must all be from one side, and returns them.
func (h Hunk) redact(ctx context.Context, r *redact.Redactor) []redact.Finding {
	input := strings.TrimSuffix(h.Text(), "\n") + "\n"
	if len(h) == 1 && max(h[0].Old, h[0].New) > 1 {
		// A patch without context may show a single line of a private key. The redactor recognises a key only by two
		// such lines, so the line is doubled.
		input += input
	}
	clean, found, err := r.RedactContext(ctx, input)
	found = slices.DeleteFunc(found, func(f redact.Finding) bool { return f.Line > len(h) })
	// An error means that ctx has ended. Files then returns no file, so the unredacted lines go nowhere.
	if len(found) == 0 || err != nil {
		return nil
	}
	lines := strings.Split(clean, "\n")
	for i := range h {
		h[i].Redacted = h[i].Text != lines[i] && redact.HasPlaceholder(lines[i])
		h[i].Text = lines[i]
	}
	for i := range found {
		found[i].EndLine = min(found[i].EndLine, len(h))
	}
	return found
}
