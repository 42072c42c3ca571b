package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/redact"
)

const maxChangeBytes = 8 << 20 // of changed lines

func newJob(asker Asker, c *Change, o Options) *job {
	o.Redactor = cmp.Or(o.Redactor, redact.New())
	if len(o.Models) == 0 {
		o.Models = []string{""}
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	j := &job{
		Options: o, asker: asker, change: c, window: c.window(c.rev, o.Redactor), report: newReport(),
		fingerprints: map[*file]string{}, failed: map[string]bool{}, repeat: map[string]bool{},
	}
	if len(o.Models) > 1 {
		j.report.Models = o.Models
	}
	j.report.reviewer = llm.Name(o.Models[0])
	return j
}

// prepare redacts the change, brings the earlier findings up to date, and splits
// into parts the files that the last review did not cover.
func (j *job) prepare(ctx context.Context) error {
	c, report := j.change, j.report
	files, unsent, skipped, err := c.selectFiles(ctx, j.window)
	if err != nil {
		return err
	}
	if err := checkSize(files); err != nil {
		return err
	}
	j.files, j.placer = files, placer{c, files, j.window, j.Redactor}
	report.Skipped = append(report.Skipped, skipped...)
	report.Notes = append(report.Notes, c.notes...)
	if len(j.Earlier.Reviewed) == 0 && len(files) > 0 && j.asker != nil {
		j.asker.Prewarm() // a call is certain, so the engine can start while the files are redacted
	}
	secrets, notes := c.findSecrets(j.Redactor, files, unsent)
	report.Notes = append(report.Notes, notes...)

	j.pickFresh(ctx)
	if err := j.carryOver(ctx); err != nil {
		return err
	}
	j.addSecrets(secrets)
	if len(j.fresh) == 0 {
		return nil
	}
	report.Redactions = redactedLines(j.fresh)
	j.parts = split(j.fresh)
	j.preface, notes = c.preface(ctx, j.Redactor, j.Focus, j.fresh)
	j.preface += scope(j.fresh, len(j.parts)) + j.reviewedBefore()
	report.Notes = append(report.Notes, notes...)
	return nil
}

// pickFresh finds the files whose change, or the way of reviewing it, is new.
func (j *job) pickFresh(ctx context.Context) {
	rules := j.change.rulesFor(ctx, j.Redactor, j.files)
	method := digest(slices.Sorted(slices.Values(j.Models)), j.Thinking, j.Focus, j.SystemPrompt)
	known := map[string]bool{}
	for _, fingerprint := range j.Earlier.Reviewed {
		known[fingerprint] = !j.Full
	}
	for _, f := range j.files {
		j.fingerprints[f] = digest(method, rules[f.path], f.fingerprint())
		if !known[j.fingerprints[f]] {
			j.fresh = append(j.fresh, f)
		}
	}
	j.dropped = len(j.files) < len(j.Earlier.Reviewed)
	j.changed = j.dropped || len(j.fresh) > 0
}

// fingerprint stands for a file's change. It places each edit by the code above
// it and not by its number, so that a clean rebase keeps it.
func (f *file) fingerprint() string {
	var edits strings.Builder
	above := ""
	for _, h := range f.hunks {
		for _, l := range h {
			switch {
			case l.changed():
				fmt.Fprintf(&edits, "%s\n%t %s\n", above, l.added(), l.text)
				above = ""
			case strings.ContainsFunc(l.text, unicode.IsLetter):
				above = l.text
			default:
				above += "\n" + l.text
			}
		}
	}
	return digest(f.heading(), edits.String())
}

// digest returns 16 hex digits that stand for the values.
func digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return fmt.Sprintf("%x", sum[:8])
}

func checkSize(files []*file) error {
	total := 0
	for _, f := range files {
		_, size := f.changedSize()
		total += size
	}
	if total > maxChangeBytes {
		return tooLarge(fmt.Sprintf("the change has %.1f MB of changed lines, and a review takes %d MB", float64(total)/(1<<20), maxChangeBytes>>20))
	}
	return nil
}

func hasPath(files []*file, path string) bool {
	return slices.ContainsFunc(files, func(f *file) bool { return f.path == path })
}
