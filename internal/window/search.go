package window

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxHitsPerFile  = 50
	maxHitBytes     = 240
	maxPatternSize  = 2000
	maxContextLines = 20
	batchFiles      = 128
)

type searchCall struct {
	Pattern string `json:"pattern"`
	Glob    string `json:"glob"`
	Context int    `json:"context_lines"`
}

func (c searchCall) progress() string { return "Searching for " + c.Pattern }

func (c searchCall) run(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	if c.Pattern == "" || len(c.Pattern) > maxPatternSize {
		return "", source.Refuse(fault.InvalidArgument, "pattern", fmt.Sprintf("must have 1 to %d bytes", maxPatternSize), "give a regular expression")
	}
	p, err := compilePattern(c.Pattern)
	if err != nil {
		return "", err
	}
	names, err := view.matching(ctx, c.Glob)
	if err != nil {
		return "", err
	}
	if len(names) == 0 {
		return "No files match the glob.", nil
	}
	var out strings.Builder
	var unread []*source.Refusal
	space = min(space, maxOverviewBytes)
	for file := range view.search(ctx, query{p, min(max(c.Context, 0), maxContextLines)}, names, space) {
		if file.unread != nil {
			unread = append(unread, file.unread)
		} else if space = r.showHits(&out, file, space); space < 0 {
			out.WriteString("The result is full, and more lines match. Narrow the pattern or the glob.\n")
			return out.String(), nil
		}
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if out.Len() == 0 {
		out.WriteString("No lines match.\n")
		if strings.Contains(c.Pattern, `\n`) || strings.Contains(c.Pattern, "\n") {
			out.WriteString("Each line is searched alone, so a pattern cannot span lines.\n")
		}
	}
	if len(unread) > 0 {
		r.note("%s's search could not cover %s.", caller(ctx), summary(unread))
		fmt.Fprintf(&out, "Not searched: %s\n", clip(r.redact(summary(unread)), 0, footerBytes/2))
	}
	return out.String(), nil
}

// showHits writes a file's hits, and returns the space left: negative if some did not fit.
func (r *Reader) showHits(out *strings.Builder, file fileHits, space int) int {
	heading := text.Printable(r.redact(file.doc.label)) + "\n"
	for _, hit := range file.hits {
		line := heading + numbered(hit.line, hit.text)
		if space -= text.JSONSize(line); space < 0 {
			return space
		}
		out.WriteString(line)
		heading = ""
		r.record(file.doc, hit.line, []string{hit.text}, false)
	}
	if file.more > 0 {
		line := fmt.Sprintf("(%d more lines match in this file)\n", file.more)
		out.WriteString(line)
		space = max(space-text.JSONSize(line), 0)
	}
	return space
}

// A query is what a search looks for, and how many lines it shows around each match.
type query struct {
	pattern *pattern
	context int
}

type fileHits struct {
	doc    *document
	hits   []hit
	more   int
	unread *source.Refusal // instead of the rest
}

// A hit is a line that matches, or one near it.
type hit struct {
	line int
	text string
}

// search yields the files that match, in order, while a few batches ahead are
// searched in parallel. It may stop once the hits exceed space.
func (v *view) search(ctx context.Context, q query, names []string, space int) iter.Seq[fileHits] {
	return func(yield func(fileHits) bool) {
		var workers sync.WaitGroup
		defer workers.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		pending := make(chan chan []fileHits, min(2*runtime.GOMAXPROCS(0), 8))
		workers.Go(func() {
			defer close(pending)
			for batch := range slices.Chunk(names, batchFiles) {
				result := make(chan []fileHits, 1)
				select {
				case pending <- result:
					workers.Go(func() { result <- v.searchBatch(ctx, q, batch, space) })
				case <-ctx.Done():
					return
				}
			}
		})
		for result := range pending {
			for _, file := range <-result {
				if !yield(file) {
					return
				}
			}
		}
	}
}

func (v *view) searchBatch(ctx context.Context, q query, names []string, space int) []fileHits {
	var files []fileHits
	v.files.Read(ctx, names, maxFileBytes, func(name string, data []byte, err error) {
		if space < 0 || ctx.Err() != nil {
			return
		}
		if err == nil {
			// Binary files are passed over without remark, as git grep -I does.
			if data, err = source.Text(name, data); err != nil {
				return
			}
			// Redaction may remove terminal escapes, and so join text that the raw file has apart.
			if !q.pattern.loose.Match(data) && utf8.Valid(data) && bytes.IndexByte(data, '\x1b') < 0 {
				return
			}
		}
		// A link's content counts for nothing: a visible target is searched under its own name.
		target, isDir, linkErr := v.files.Resolve(ctx, name)
		why, _ := errors.AsType[*source.Refusal](err)
		switch {
		case linkErr != nil || isDir || target != name || source.IsImage(name):
		case err != nil:
			if why == nil {
				why = source.Unreadable(name, err)
			}
			files = append(files, fileHits{unread: why})
		default:
			doc, err := newDocument(ctx, name, data, v.window.redactor)
			if err != nil {
				return // the search is cancelled, and says so
			}
			file := hitsIn(doc, q)
			for _, hit := range file.hits {
				space -= len(numbered(hit.line, hit.text))
			}
			if len(file.hits) > 0 {
				files = append(files, file)
			}
		}
	})
	return files
}

func hitsIn(doc *document, q query) fileHits {
	file := fileHits{doc: doc}
	lines := doc.lines()
	matches := map[int]int{} // from a line's index to the match's offset in it
	var order []int
	for i, line := range lines {
		at, ok := q.pattern.find(line, len(doc.found) > 0)
		switch {
		case !ok:
		case len(order) == maxHitsPerFile:
			file.more++
		default:
			matches[i], order = at, append(order, i)
		}
	}
	next := 0
	for _, match := range order {
		for next = max(next, match-q.context); next <= match+q.context && next < len(lines); next++ {
			file.hits = append(file.hits, hit{next + 1, strings.Clone(clip(lines[next], matches[next]-maxHitBytes/3, maxHitBytes))})
		}
	}
	doc.text = "" // only the hits are kept, however many large files match
	return file
}
