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

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxHitsPerFile  = 50
	maxHitBytes     = 240
	maxPatternSize  = 2000
	maxContextLines = 20
	minifiedWidth   = 1000 // the average line of a minified file is longer
	filesAtOnce     = 16   // how many files are searched in parallel, and so held in memory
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

func (c searchArgs) run(ctx context.Context, r *Reader, space int) (string, error) {
	if size := len(c.Pattern + c.Names); size == 0 || size > maxPatternSize {
		reason := fmt.Sprintf("must have 1 to %d bytes", maxPatternSize)
		return "", source.Invalid("pattern", reason, "give a regular expression, or names")
	}
	files, err := r.view.matching(ctx, c.Glob)
	if err != nil {
		return "", err
	}
	if len(files) == 0 {
		return "No files match the glob.", nil
	}
	out := &search{result: result{space: space - 2*footerBytes}, reader: r, files: files}
	if c.Names != "" {
		err = out.findNames(ctx, c.Names)
	}
	if err == nil && c.Pattern != "" {
		err = out.findLines(ctx, c.Pattern, c.Context)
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
		fmt.Fprintf(out, "Not searched: %s\n", text.Clip(r.redact(summary(out.unread)), footerBytes/2))
	}
	return out.String(), context.Cause(ctx)
}

// A search is one call of the search tool.
type search struct {
	result
	reader   *Reader
	files    []string
	minified int               // how many files were left out for being minified
	unread   []*source.Refusal // the files that could not be searched
}

// findLines shows the lines that match expr, each with up to contextLines lines before and after it.
func (out *search) findLines(ctx context.Context, expr string, contextLines int) error {
	p, err := compilePattern(expr)
	if err != nil {
		return err
	}
	around := min(max(contextLines, 0), maxContextLines)
	if around < contextLines {
		fmt.Fprintf(out, "context_lines is at most %d; read_file shows more.\n", around)
	}
	out.space = min(out.space, maxOverviewBytes)
	found := false
	// Tests come last, so that they cannot fill the result before the code that they test.
	var others, tests []string
	for _, name := range out.files {
		if testFile.MatchString(name) {
			tests = append(tests, name)
		} else {
			others = append(others, name)
		}
	}
	for doc := range out.matches(ctx, p, append(others, tests...)) {
		e := newExtract(doc)
		for i, line := range doc.lines {
			switch at := p.index(doc, line); {
			case at < 0:
			case len(e.matches) == maxHitsPerFile:
				e.more++
			default:
				e.matches, e.lines[i+1] = append(e.matches, i+1), clipAround(line, at)
				e.add(doc, i+1-around, i+1+around)
			}
		}
		if found = true; !out.show(e) {
			out.WriteString("The result is full, and more lines match. Narrow the pattern or the glob.\n")
			break
		}
	}
	if !found {
		out.WriteString("No lines match.\n")
		if text.Mentions(expr, `\n`, "\n") {
			out.WriteString("Each line is searched alone, so a pattern cannot span lines.\n")
		}
	}
	return nil
}

// matches yields the redacted files that have a match, in order. It counts or lists the files that it leaves out.
func (out *search) matches(ctx context.Context, p *pattern, names []string) iter.Seq[*document] {
	return func(yield func(*document) bool) {
		for batch := range slices.Chunk(names, filesAtOnce) {
			docs, errs := make([]*document, len(batch)), make([]error, len(batch))
			var readers sync.WaitGroup
			for i, name := range batch {
				readers.Go(func() { docs[i], errs[i] = out.reader.view.searchFile(ctx, p, name) })
			}
			readers.Wait()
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
	// The first read only rules files out. A file that may match, or that cannot be read, is checked and read again.
	data, readErr := v.files.Read(ctx, name, maxFileBytes)
	if content, err := source.Text(name, data); err != nil || readErr == nil && !p.mayMatch(content) {
		return nil, nil
	}
	if target, isDir, err := v.files.Resolve(ctx, name); err != nil || isDir || target != name {
		return nil, nil
	}
	doc, err := v.document(ctx, name)
	if err != nil || !slices.ContainsFunc(doc.lines, func(line string) bool { return p.index(doc, line) >= 0 }) {
		return nil, err
	}
	return doc, nil
}

// clipAround shortens a long line to the part around the offset at.
func clipAround(line string, at int) string {
	if start := min(at-maxHitBytes/3, len(line)-maxHitBytes); start > 0 {
		return "[…] " + text.Clip(strings.ToValidUTF8(line[start:], ""), maxHitBytes)
	}
	return text.Clip(line, maxHitBytes)
}

func (d *document) isMinified() bool {
	return strings.Contains(d.label, ".min.") || len(d.text) > minifiedWidth*d.total
}

// An extract is the lines that a search shows of one file, by their numbers.
type extract struct {
	doc     *document // without its text
	lines   map[int]string
	matches []int
	more    int // matches that are not shown
}

func newExtract(doc *document) *extract {
	return &extract{doc: doc.withoutText(), lines: map[int]string{}}
}

// add takes the lines of doc from first to last, as far as it has them.
func (e *extract) add(doc *document, first, last int) {
	for n := max(first, 1); n <= min(last, doc.total); n++ {
		if _, taken := e.lines[n]; !taken {
			e.lines[n] = strings.Clone(text.Clip(doc.lines[n-1], maxHitBytes))
		}
	}
}

// show writes an extract, and reports false if some of it did not fit. Where other lines come with the matching ones,
// ">" marks a match and "..." a gap.
func (out *search) show(e *extract) bool {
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
		out.reader.record(e.doc, n, e.lines[n])
	}
	return e.more == 0 || out.write(fmt.Sprintf("(%d more lines match in this file)\n", e.more))
}
