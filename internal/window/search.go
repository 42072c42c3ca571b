package window

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxHitsPerFile  = 50
	maxHitBytes     = 240
	maxPatternSize  = 2000
	maxContextLines = 20
	minifiedWidth   = 1000 // the average line of a minified file is longer
	batchFiles      = 128
	batchesAtOnce   = 8
)

type searchCall struct {
	Pattern string `json:"pattern"`
	Names   string `json:"names"`
	Glob    string `json:"glob"`
	Context int    `json:"context_lines"`
}

func (c searchCall) progress() string {
	return "Searching for " + strings.TrimSpace(c.Names+" "+c.Pattern)
}

func (c searchCall) run(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	if size := len(c.Pattern + c.Names); size == 0 || size > maxPatternSize {
		reason := fmt.Sprintf("must have 1 to %d bytes", maxPatternSize)
		return "", source.Refuse(fault.InvalidArgument, "pattern", reason, "give a regular expression, or names")
	}
	files, err := view.matching(ctx, c.Glob)
	if err != nil {
		return "", err
	}
	if len(files) == 0 {
		return "No files match the glob.", nil
	}
	out := &results{reader: r, space: space - 2*footerBytes, oneFile: len(files) == 1}
	if c.Names != "" {
		err = c.findNames(ctx, view, files, out)
	}
	if err == nil && c.Pattern != "" {
		err = c.findLines(ctx, view, files, out)
	}
	if err != nil {
		return "", err
	}
	if out.minified > 0 {
		fmt.Fprintf(out, "Left out: %s. Give a file's path as the glob to search it.\n",
			text.Plural(out.minified, "minified file"))
	}
	if len(out.unread) > 0 {
		r.note("%s's search could not cover %s.", caller(ctx), summary(out.unread))
		fmt.Fprintf(out, "Not searched: %s\n", clip(r.redact(summary(out.unread)), 0, footerBytes/2))
	}
	return out.String(), context.Cause(ctx)
}

func (c searchCall) findLines(ctx context.Context, view *view, files []string, out *results) error {
	p, err := compilePattern(c.Pattern)
	if err != nil {
		return err
	}
	around := min(max(c.Context, 0), maxContextLines)
	if around < c.Context {
		fmt.Fprintf(out, "context_lines is at most %d; read_file shows more.\n", around)
	}
	out.space = min(out.space, maxOverviewBytes)
	found := false
	// Tests come last, so that they cannot fill the result before the code that they test.
	others := slices.DeleteFunc(slices.Clone(files), testFile.MatchString)
	tests := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !testFile.MatchString(name) })
	for doc := range view.search(ctx, p, append(others, tests...), out) {
		lines := doc.lines()
		e := newExtract(doc)
		for i, line := range lines {
			switch at, ok := p.find(line, len(doc.found) > 0); {
			case !ok:
			case len(e.matches) == maxHitsPerFile:
				e.more++
			default:
				e.matches, e.lines[i+1] = append(e.matches, i+1), clip(line, at-maxHitBytes/3, maxHitBytes)
				e.add(lines, i+1-around, i+1+around)
			}
		}
		if len(e.matches) == 0 || out.leavesOut(doc) {
			continue
		}
		if found = true; !out.show(e) {
			out.WriteString("The result is full, and more lines match. Narrow the pattern or the glob.\n")
			break
		}
	}
	if !found {
		out.WriteString("No lines match.\n")
		if text.Mentions(c.Pattern, `\n`, "\n") {
			out.WriteString("Each line is searched alone, so a pattern cannot span lines.\n")
		}
	}
	return nil
}

// search yields the redacted files that may match, in order, and lists in out those that it leaves out.
func (v *view) search(ctx context.Context, p *pattern, names []string, out *results) iter.Seq[*document] {
	return func(yield func(*document) bool) {
		for group := range slices.Chunk(names, batchFiles*batchesAtOnce) {
			batches := slices.Collect(slices.Chunk(group, batchFiles))
			var workers sync.WaitGroup
			for i := range batches {
				workers.Go(func() { batches[i] = v.candidates(ctx, p, batches[i]) })
			}
			workers.Wait()
			for _, name := range slices.Concat(batches...) {
				if doc := v.searchable(ctx, name, out); doc != nil && !yield(doc) {
					return
				}
			}
		}
	}
}

// candidates returns the files that may match, and those that cannot be read. Binary files are passed over without
// remark, as git grep -I does.
func (v *view) candidates(ctx context.Context, p *pattern, names []string) (kept []string) {
	if ctx.Err() != nil {
		return nil
	}
	v.files.Read(ctx, names, maxFileBytes, func(name string, data []byte, err error) {
		if err == nil {
			if data, err = source.Text(name, data); err != nil || !p.mayMatch(data) {
				return
			}
		}
		kept = append(kept, name)
	})
	return kept
}

// searchable returns a file's redacted text, or nil. A link is passed over, since a visible target is searched under
// its own name.
func (v *view) searchable(ctx context.Context, name string, out *results) *document {
	if target, isDir, err := v.files.Resolve(ctx, name); err != nil || isDir || target != name || source.IsImage(name) {
		return nil
	}
	data, err := v.readText(ctx, name)
	if why, ok := errors.AsType[*source.Refusal](err); ok {
		out.unread = append(out.unread, why)
	}
	if err != nil {
		return nil
	}
	doc, _ := newDocument(ctx, name, data, v.window.redactor) // nil only if the search is cancelled
	return doc
}

// An extract is the lines that a search shows of one file, by their numbers.
type extract struct {
	doc     *document
	lines   map[int]string
	matches []int
	more    int // matches that are not shown
}

func newExtract(doc *document) *extract { return &extract{doc: doc, lines: map[int]string{}} }

// add takes the lines from first to last, as far as the file has them.
func (e *extract) add(all []string, first, last int) {
	for n := max(first, 1); n <= min(last, len(all)); n++ {
		if _, taken := e.lines[n]; !taken {
			e.lines[n] = strings.Clone(clip(all[n-1], 0, maxHitBytes))
		}
	}
}

// results are what a search returns.
type results struct {
	strings.Builder
	reader   *Reader
	space    int
	oneFile  bool // the search covers a single file, which is then shown even if it is minified
	minified int
	unread   []*source.Refusal
}

// show writes an extract, and reports false if some of it did not fit. Where other lines come with the matching ones,
// ">" marks a match and "..." a gap.
func (out *results) show(e *extract) bool {
	heading, previous := text.Printable(out.reader.redact(e.doc.label))+"\n", 0
	for _, n := range slices.Sorted(maps.Keys(e.lines)) {
		line := numbered(n, e.lines[n])
		if len(e.matches) < len(e.lines) {
			if slices.Contains(e.matches, n) {
				line = ">" + line
			}
			if previous > 0 && n > previous+1 {
				line = "...\n" + line
			}
		}
		if !out.write(heading + line) {
			return false
		}
		heading, previous = "", n
		out.reader.record(e.doc, n, []string{e.lines[n]}, false)
	}
	return e.more == 0 || out.write(fmt.Sprintf("(%d more lines match in this file)\n", e.more))
}

// write adds text if it fits.
func (out *results) write(s string) bool {
	if text.JSONSize(s) > out.space {
		return false
	}
	out.space -= text.JSONSize(s)
	out.WriteString(s)
	return true
}

// leavesOut reports whether a file that matches is minified, and counts it if so.
func (out *results) leavesOut(doc *document) bool {
	minified := strings.Contains(doc.label, ".min.") || len(doc.text) > minifiedWidth*(strings.Count(doc.text, "\n")+1)
	if minified && !out.oneFile {
		out.minified++
	}
	return minified && !out.oneFile
}
