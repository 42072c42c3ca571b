package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const maxChangeBytes = 8 << 20 // of changed lines

func newJob(asker Asker, c *change.Change, o Options) *job {
	o.Redactor = cmp.Or(o.Redactor, redact.New())
	if len(o.Models) == 0 {
		o.Models = []string{""}
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	j := &job{
		Options: o, asker: asker, change: c, window: openWindow(c, c.To, o.Redactor).Reaching(window.Reach{Origins: o.Policy.Origins}), report: report.New(),
		fingerprints: map[*file]string{}, failed: map[string]bool{}, repeat: map[string]bool{},
	}
	if len(o.Models) > 1 {
		j.report.Models = o.Models
	}
	j.report.Reviewer = llm.Name(o.Models[0])
	return j
}

// openWindow opens the project at a revision, under the change's rules.
func openWindow(c *change.Change, rev string, r *redact.Redactor) *window.Window {
	if rev == git.WorkTree {
		return window.Folder(c.Root, r)
	}
	return window.Revision(c.Root, rev, c.Base, r).Since(c.From)
}

// prepare redacts the change, brings the earlier findings up to date, and splits
// into parts the files that the last review did not cover.
func (j *job) prepare(ctx context.Context) error {
	c, result := j.change, j.report
	selected, err := selectFiles(ctx, c, j.window.Rules(), j.Redactor)
	if err != nil {
		return err
	}
	j.all, j.files = selected.all, selected.files
	result.Skipped, result.Notes = append(result.Skipped, selected.skipped...), append(result.Notes, selected.notes...)
	result.Incomplete = len(selected.unread) > 0
	if err := checkSize(j.files); err != nil {
		return err
	}
	j.placer = placer{c, j.files, j.window, j.Redactor}

	j.pickFresh(ctx)
	if err := j.carryOver(ctx); err != nil {
		return err
	}
	j.addSecrets(selected.secrets)
	if len(j.fresh) == 0 {
		return nil
	}
	if j.asker != nil {
		j.asker.Prewarm(j.Policy, j.Models[0], cmp.Or(j.Thinking, "high"))
	}
	result.Redactions = redactedLines(j.fresh)
	j.parts = split(j.fresh, j.placer.clean)
	about, notes := preface(ctx, c, j.Redactor, j.Focus, j.fresh)
	j.preface = about + scope(j.fresh, len(j.parts), j.placer.clean) + j.reviewedBefore()
	result.Notes = append(result.Notes, notes...)
	return nil
}

// pickFresh finds the files whose change, or the way of reviewing it, is new.
func (j *job) pickFresh(ctx context.Context) {
	rules := rulesFor(ctx, j.change, j.Redactor, j.files)
	method := text.Digest(slices.Sorted(slices.Values(j.Models)), j.Thinking, j.Focus, j.Policy.SystemPrompt.Value)
	known := map[string]bool{}
	for _, fingerprint := range j.Earlier.Reviewed {
		known[fingerprint] = !j.Full
	}
	for _, f := range j.files {
		j.fingerprints[f] = text.Digest(method, rules[f.Path], f.fingerprint())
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
	for _, h := range f.Hunks {
		for _, l := range h {
			switch {
			case l.Changed():
				fmt.Fprintf(&edits, "%s\n%t %s\n", above, l.Added(), l.Text)
				above = ""
			case strings.ContainsFunc(l.Text, unicode.IsLetter):
				above = l.Text
			default:
				above += "\n" + l.Text
			}
		}
	}
	return text.Digest(f.heading(), edits.String())
}

func checkSize(files []*file) error {
	total := 0
	for _, f := range files {
		_, size := f.ChangedSize()
		total += size
	}
	if total > maxChangeBytes {
		return fault.New(fault.TooLarge,
			fmt.Sprintf("the change has %.1f MB of changed lines, and a review takes %d MB", float64(total)/(1<<20), maxChangeBytes>>20),
			"review a few paths at a time, or list bulky files in .geminiignore")
	}
	return nil
}

func hasPath(files []*file, path string) bool {
	return slices.ContainsFunc(files, func(f *file) bool { return f.Path == path })
}
