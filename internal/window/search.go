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
	filesAtOnce     = 32
)

type searchArgs struct {
	Pattern string `json:"pattern"`
	Names   string `json:"names"`
	Glob    string `json:"glob"`
	Context int    `json:"context_lines"`
}

func (c searchArgs) progress() string {
	return "Searching for " + strings.TrimSpace(c.Names+" "+c.Pattern)
}

func (c searchArgs) run(ctx context.Context, r *Reader, view *view, space int) (string, error) {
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
	out := &results{reader: r, space: space - 2*footerBytes}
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
		r.note("The model's search could not cover %s.", summary(out.unread))
		fmt.Fprintf(out, "Not searched: %s\n", clip(r.redact(summary(out.unread)), 0, footerBytes/2))
	}
	return out.String(), context.Cause(ctx)
}

func (c searchArgs) findLines(ctx context.Context, view *view, files []string, out *results) error {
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
	var others, tests []string
	for _, name := range files {
		if testFile.MatchString(name) {
			tests = append(tests, name)
		} else {
			others = append(others, name)
		}
	}
	for doc := range view.search(ctx, p, append(others, tests...), out) {
		lines := doc.lines()
		e := newExtract(doc)
		for i, line := range lines {
			switch at := p.index(doc, line); {
			case at < 0:
			case len(e.matches) == maxHitsPerFile:
				e.more++
			default:
				e.matches, e.lines[i+1] = append(e.matches, i+1), clip(line, at-maxHitBytes/3, maxHitBytes)
				e.add(lines, i+1-around, i+1+around)
			}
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

// search yields the redacted files that have a match, in order, and lists in out those that it leaves out.
func (v *view) search(ctx context.Context, p *pattern, names []string, out *results) iter.Seq[*document] {
	return func(yield func(*document) bool) {
		for batch := range slices.Chunk(names, filesAtOnce) {
			docs, errs := make([]*document, len(batch)), make([]error, len(batch))
			var workers sync.WaitGroup
			for i, name := range batch {
				workers.Go(func() { docs[i], errs[i] = v.searchFile(ctx, p, name) })
			}
			workers.Wait()
			for i, doc := range docs {
				switch why, refused := errors.AsType[*source.Refusal](errs[i]); {
				case ctx.Err() != nil:
					return
				case refused:
					out.unread = append(out.unread, why)
				case doc == nil:
				case doc.isMinified() && len(names) > 1:
					out.minified++
				case !yield(doc):
					return
				}
			}
		}
	}
}

// searchFile returns a file if its redacted text has a match, and otherwise nil. Binary files are passed over without
// remark, as git grep -I does. So are links, since a visible target is searched under its own name.
func (v *view) searchFile(ctx context.Context, p *pattern, name string) (*document, error) {
	data, readErr := v.files.Read(ctx, name, maxFileBytes)
	data, err := source.Text(name, data)
	if err != nil || readErr == nil && !p.mayMatch(data) {
		return nil, nil
	}
	if target, isDir, err := v.files.Resolve(ctx, name); err != nil || isDir || target != name {
		return nil, nil
	}
	if readErr != nil {
		return nil, readErr
	}
	doc, err := newDocument(ctx, name, data, v.window.redactor)
	if err != nil || !slices.ContainsFunc(doc.lines(), func(line string) bool { return p.index(doc, line) >= 0 }) {
		return nil, err
	}
	return doc, nil
}

func (d *document) isMinified() bool {
	return strings.Contains(d.label, ".min.") || len(d.text) > minifiedWidth*(strings.Count(d.text, "\n")+1)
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
