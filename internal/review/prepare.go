package review

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const maxChangeBytes = 8 << 20 // of changed lines

// A plan is all that a review knows before its first call. The later steps only read it.
type plan struct {
	Options
	selection
	change *change.Change
	// window is on the reviewed files. guidance is on the base, so that a change cannot set its own guidance.
	window, guidance *window.Window

	changed map[string]*file // every changed file, by its path
	sent    map[string]*file // those that a model may review

	fresh      []*file         // the files that are sent in this review
	isFresh    map[string]bool // their paths
	wasChanged map[string]bool // the last review's files, by pathDigest
	fileLeft   bool            // one of those is no longer in the change

	records []finding.Record // the earlier findings where their code is now, and our own findings of secrets
	preface string
	parts   []*part
}

// prepare redacts the change, brings the earlier findings up to date, and splits into parts the files that the last
// review did not cover. The caller closes the plan, even after an error.
func prepare(ctx context.Context, c *change.Change, o Options) (p plan, err error) {
	o.Redactor = cmp.Or(o.Redactor, redact.New())
	if len(o.Models) == 0 {
		o.Models = []string{""}
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	p = plan{Options: o, change: c, wasChanged: map[string]bool{}, isFresh: map[string]bool{}}
	p.window, p.guidance = p.openWindow(c.To), p.openWindow(c.GuidanceRev)
	ctx, cancel := limitTime(ctx, o.Policy)
	defer cancel()
	if p.selection, err = selectFiles(ctx, c, p.window.Rules(), o.Redactor); err != nil {
		return p, err
	}
	if err := checkSize(p.files); err != nil {
		return p, err
	}
	p.changed, p.sent = byPath(p.all), byPath(p.files)
	for _, fingerprint := range o.Earlier.Reviewed {
		p.wasChanged[fingerprint[:min(len(fingerprint), pathDigits)]] = true
	}
	p.fingerprintFiles(ctx)
	p.fresh, p.fileLeft = p.pickFresh()
	for _, f := range p.fresh {
		p.isFresh[f.Path] = true
	}
	if p.records, err = p.carry(ctx); err != nil {
		return p, err
	}
	if p.parts = split(p.fresh, p.clean); p.parts != nil {
		about, notes := p.about(p.guidanceFor(ctx, p.fresh), guidanceBytes, descriptionBytes)
		p.preface, p.notes = about+p.scope(), append(p.notes, notes...)
	}
	return p, context.Cause(ctx) // once the time is up, a window leaves out files without an error
}

func (p plan) close() {
	p.window.Close()
	p.guidance.Close()
}

// limitTime applies the timeout setting to reading a change. Each call to a model gets its own time.
func limitTime(ctx context.Context, policy workspace.Policy) (context.Context, context.CancelFunc) {
	limit := cmp.Or(policy.Timeout.Value, time.Hour)
	return context.WithTimeoutCause(ctx, limit, fault.New(fault.Timeout,
		fmt.Sprintf("reading the change took longer than %v", limit), "review fewer paths, or raise timeout"))
}

// byPath indexes files. A series of patches, or a change of type, lists a path more than once; its hunks are joined.
func byPath(files []*file) map[string]*file {
	index := map[string]*file{}
	for _, f := range files {
		if first := index[f.Path]; first != nil {
			joined := *first.File
			joined.Hunks = slices.Concat(first.Hunks, f.Hunks)
			f = &file{File: &joined}
		}
		index[f.Path] = f
	}
	return index
}

const pathDigits = 6

// pathDigest starts a file's fingerprint, so that the next review can tell a file that was edited from one that left.
func pathDigest(name string) string { return text.Digest(name)[:pathDigits] }

// fingerprintFiles digests all that the model would be shown for each file: its lines, its rules and the way of asking.
// It leaves out line numbers, so that a clean rebase changes no fingerprint.
func (p plan) fingerprintFiles(ctx context.Context) {
	models := slices.Sorted(slices.Values(p.Models))
	method := text.Digest(instructions, models, p.Thinking, p.Focus, p.Policy.SystemPrompt.Value)
	rulesIn := map[string]string{}
	for _, f := range p.files {
		folder := path.Dir(f.Path)
		if rulesIn[folder] == "" {
			rulesIn[folder] = text.Digest(p.guidanceFor(ctx, []*file{f}).Text)
		}
		var shown strings.Builder
		for _, h := range f.shown {
			shown.WriteString(strings.Join(text.Each(h, marked), "\n") + "\n\n")
		}
		f.fingerprint = pathDigest(f.Path) + text.Digest(method, rulesIn[folder], f.heading(), shown.String())
	}
}

// marked is a line after its mark, without its number.
func marked(l change.Line) string { return string(l.Mark()) + l.Text }

// pickFresh returns the files to send. A file is sent again if its fingerprint is new. If a file has left the change,
// all are, since the others may depend on it.
func (p plan) pickFresh() (fresh []*file, fileLeft bool) {
	known, stayed := map[string]bool{}, map[string]bool{}
	for _, fingerprint := range p.Earlier.Reviewed {
		known[fingerprint] = true
	}
	for _, f := range p.files {
		if !known[f.fingerprint] {
			fresh = append(fresh, f)
		}
		if digest := pathDigest(f.Path); p.wasChanged[digest] {
			stayed[digest] = true
		}
	}
	if fileLeft = len(stayed) < len(p.wasChanged); fileLeft || p.Full {
		fresh = p.files
	}
	return fresh, fileLeft
}

// differs reports whether the change is not the one that was last reviewed.
func (p plan) differs() bool { return p.fileLeft || len(p.fresh) > 0 }

func (p plan) guidanceFor(ctx context.Context, files []*file) window.Evidence {
	folders := text.Each(files, func(f *file) string { return path.Dir(f.Path) })
	return p.guidance.Guidance(ctx, folders, guidanceBytes, "REVIEW.md", ".gemini/styleguide.md")
}

// openWindow opens the project at a revision, under the change's rules and those of the user's folders.
func (p plan) openWindow(rev string) *window.Window {
	c, folders := p.change, window.Folders{Origins: p.Policy.Origins}
	if rev == git.WorkTree {
		return window.Folder(c.Root, p.Redactor).WithFolders(folders)
	}
	return window.Revision(c.Root, rev, c.From, c.Base, p.Redactor).WithFolders(folders)
}

func checkSize(files []*file) error {
	total := 0
	for _, f := range files {
		_, size := f.ChangedSize()
		total += size
	}
	if total > maxChangeBytes {
		message := fmt.Sprintf("the change has %.1f MB of changed lines, and a review takes %d MB",
			float64(total)/(1<<20), maxChangeBytes>>20)
		return fault.New(fault.TooLarge, message, "review a few paths at a time, or list bulky files in .geminiignore")
	}
	return nil
}
