package review

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// A plan holds everything that a review works out before it calls a model.
type plan struct {
	Task
	asker Asker
	// window reads the reviewed revision. guidance reads the base, so that a change cannot set its own guidance.
	window, guidance *window.Window

	all     []*file          // every changed file
	changed map[string]*file // the same, by path
	files   []*file          // the changed files that are not skipped
	sent    map[string]*file // the same, by path
	fresh   []*file          // the subset of files that this review sends: see pickFresh
	isFresh map[string]bool  // their paths

	lastFiles map[string][]string // the fingerprints of the last review's files, by pathDigest
	fileLeft  bool                // a file of the last review is no longer in the change

	skipped []change.Skip
	notes   text.Notes
	secrets []finding.Finding // the secrets in the lines that the change adds
	records []finding.Record  // the earlier findings, moved to where their code is now, and the secrets
	preface string            // the text that starts every part's request
	parts   []*part
}

// prepare redacts the change, brings the earlier findings up to date, and splits into parts the files that the last
// review did not cover. The caller closes the plan, even after an error.
func prepare(ctx context.Context, asker Asker, t Task) (p plan, err error) {
	p = plan{Task: t, asker: asker, lastFiles: map[string][]string{}, isFresh: map[string]bool{}}
	p.window, p.guidance = t.openWindow(t.Change.To), t.openWindow(t.Change.GuidanceRev)
	ctx, cancel := t.limitTime(ctx)
	defer cancel()
	if err := p.selectFiles(ctx); err != nil {
		return p, err
	}
	p.fingerprintFiles(ctx)
	p.pickFresh()
	if p.records, err = p.carry(ctx); err != nil {
		return p, err
	}
	if p.parts = split(p.fresh, p.clean); p.parts != nil {
		about, notes := p.about(ctx, p.fresh, guidanceBytes, descriptionBytes)
		p.preface, p.notes = about+p.scope(), append(p.notes, notes...)
	}
	// A window that times out leaves out files without returning an error, so the timeout is reported here.
	return p, context.Cause(ctx)
}

func (p plan) close() {
	p.window.Close()
	p.guidance.Close()
}

// limitTime applies the timeout setting to reading the change. Each call to a model has a timeout of its own.
func (t Task) limitTime(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := t.Policy.Timeout.Value
	return context.WithTimeoutCause(ctx, limit, fault.New(fault.Timeout,
		fmt.Sprintf("reading the change took longer than %v", limit), "review fewer paths, or raise timeout"))
}

// byPath indexes files by their path. A series of patches lists a path more than once, and so does a file that becomes
// a symbolic link. The index then has one file with all of those hunks.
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

// pathDigest returns the prefix of a file's fingerprint, which depends only on its path. With that prefix, the next
// review can tell a file that was edited from a file that is no longer in the change.
func pathDigest(name string) string { return text.Digest(name)[:pathDigits] }

// fingerprintFiles gives each file a digest of all that decides its review: the lines that are shown, its folder's
// guidance, the instructions and the models. Line numbers are left out, so that a clean rebase changes no fingerprint.
func (p plan) fingerprintFiles(ctx context.Context) {
	models := slices.Sorted(slices.Values(p.Models))
	method := text.Digest(instructions, models, p.Thinking, p.Focus, p.Policy.SystemPrompt.Value)
	rulesIn := map[string]string{}
	for _, f := range p.files {
		folder := path.Dir(f.Path)
		if rulesIn[folder] == "" {
			rulesIn[folder] = text.Digest(p.guidanceFor(ctx, f).Text)
		}
		// text.Digest quotes its arguments, which is slow for a large file, so the lines are hashed first.
		lines := sha256.Sum256(f.shownText)
		f.fingerprint = pathDigest(f.Path) + text.Digest(method, rulesIn[folder], f.heading(), lines)
	}
}

// pickFresh chooses the files to send. A file is sent if the last review did not have its fingerprint. If a file has
// left the change, all files are sent, because they may have depended on the one that left.
func (p *plan) pickFresh() {
	for _, fingerprint := range p.Earlier.Reviewed {
		digest := fingerprint[:min(len(fingerprint), pathDigits)]
		p.lastFiles[digest] = append(p.lastFiles[digest], fingerprint)
	}
	left := maps.Clone(p.lastFiles)
	for _, f := range p.files {
		delete(left, pathDigest(f.Path))
	}
	p.fileLeft = len(left) > 0
	for _, f := range p.files {
		if p.Full || p.fileLeft || !slices.Contains(p.lastFiles[pathDigest(f.Path)], f.fingerprint) {
			p.fresh, p.isFresh[f.Path] = append(p.fresh, f), true
		}
	}
}

// differs reports whether the change differs from the one that was last reviewed.
func (p plan) differs() bool { return p.fileLeft || len(p.fresh) > 0 }

// guidanceFor returns the project's rules for the folders of the files.
func (p plan) guidanceFor(ctx context.Context, files ...*file) window.Evidence {
	folders := text.Each(files, func(f *file) string { return path.Dir(f.Path) })
	return p.guidance.Guidance(ctx, folders, guidanceBytes, "REVIEW.md", ".gemini/styleguide.md")
}

// openWindow opens the project at a revision. The file rules of the change and of the user's own folders both apply.
func (t Task) openWindow(rev string) *window.Window {
	w := window.Folder(t.Change.Root, t.Redactor)
	if rev != git.WorkTree {
		w = window.Revision(t.Change.Root, rev, t.Change.From, t.Change.Base, t.Redactor)
	}
	w.Folders.Origins = t.Policy.Origins
	return w
}
