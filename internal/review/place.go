package review

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const (
	diffContext = 3 // lines around a change on which GitHub takes a comment
	titleBytes  = 200
)

// quoteExtras matches what a model may add to a quote: the deleted lines before it, or a remark at the end of a line.
var quoteExtras = regexp.MustCompile(`(?m)^-.*\n|[ \t]+(//|#|<-+) .*$`)

// A placer checks a model's claims against the code.
type placer struct {
	change   *Change
	files    []*file // redacted
	window   *window.Window
	redactor *redact.Redactor
}

// clean makes the model's text fit to show.
func (p placer) clean(content string) string {
	content, _ = p.redactor.Redact(text.Plain(content))
	return content
}

func (p placer) place(ctx context.Context, c claim) Finding {
	finding := Finding{
		Rule: ruleModel, Severity: c.severity(), Body: strings.TrimSpace(p.clean(c.Body)),
		Suggestion: unfenced(p.clean(c.Suggestion)),
	}
	title := text.OneLine(p.clean(c.Title))
	if len(title) > titleBytes {
		finding.Body = strings.TrimSpace(title + "\n\n" + finding.Body)
	}
	finding.Title = clip(cmp.Or(title, text.OneLine(finding.Body)), titleBytes)
	if redact.HasPlaceholder(finding.Suggestion) { // applying it would overwrite the real value
		finding.Suggestion = ""
	}

	f := p.file(ctx, c)
	place, lines := f.locate(c.Quote, int(c.Line))
	if place == Nowhere {
		place, lines = f.locate(quoteExtras.ReplaceAllString(c.Quote, ""), int(c.Line))
	}
	if place == Nowhere {
		finding.Path, finding.Place, finding.Quote = p.clean(f.path), Nowhere, p.clean(c.Quote)
		finding.Line, finding.EndLine = int(c.Line), int(c.Line)
		return finding
	}
	finding.putOn(f, place, lines)
	if place != Deleted {
		finding.fitSuggestion(c.Quote)
	}
	return finding
}

// file returns the file that a claim means. One outside the change is read
// through the window, and has no lines if the model could not have read it either.
func (p placer) file(ctx context.Context, c claim) *file {
	name := path.Clean(strings.Trim(c.Path, " `"))
	if below, ok := p.change.below(name); ok {
		name = below
	}
	changed := func(match func(*file) bool) []*file {
		return slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool { return !match(f) })
	}
	if same := changed(func(f *file) bool { return f.path == name || text.Printable(f.path) == c.Path }); len(same) > 0 {
		// A series of patches, or a change of type, lists a file more than once.
		whole := *same[0]
		for _, f := range same[1:] {
			whole.hunks = slices.Concat(whole.hunks, f.hunks)
		}
		return &whole
	}
	if name == "." { // the model gave none
		holders := changed(func(f *file) bool {
			place, _ := f.locate(c.Quote, int(c.Line))
			return place != Nowhere
		})
		if len(holders) == 1 {
			return holders[0]
		}
	}
	if text, _, err := p.window.Text(ctx, name); err == nil {
		f := &file{path: name}
		f.widen(text)
		return f
	}
	slashed := "/" + strings.ReplaceAll(name, `\`, "/")
	near := changed(func(f *file) bool {
		return f.oldPath == name || strings.EqualFold(f.path, name) || strings.HasSuffix(slashed, "/"+f.path) || strings.HasSuffix(f.path, slashed)
	})
	if len(near) == 1 {
		return near[0]
	}
	return &file{path: name}
}

// locate finds a quote's lines. Code that occurs twice is taken where the claim
// says if it is there, else in the diff, else nearest to the claim.
func (f *file) locate(quote string, near int) (Place, hunk) {
	diff := f.around(diffContext)
	anywhere := find(f.hunks, after, quote, near)
	deleted := find(diff, before, quote, near)
	if !slices.ContainsFunc(deleted, line.deleted) {
		deleted = nil
	}
	inDiff := find(diff, after, quote, near)
	switch {
	case inDiff.distance(after, near) == 0:
		return InDiff, inDiff
	case deleted.distance(before, near) == 0 && !slices.ContainsFunc(inDiff, line.added):
		return Deleted, deleted
	case anywhere.distance(after, near) == 0:
	case inDiff != nil:
		return InDiff, inDiff
	case deleted != nil:
		return Deleted, deleted
	case anywhere == nil:
		// The quote may run across deleted and added lines, as the diff showed them.
		for _, h := range diff {
			if first, last, ok := window.FindQuote(h.text(), quote, near); ok && len(h[first-1:last].on(after)) > 0 {
				return InDiff, h[first-1 : last].on(after)
			}
		}
		return Nowhere, nil
	}
	// A quote that only begins or ends in the diff is shown on that share of it.
	for _, h := range diff {
		if shared := slices.DeleteFunc(h.on(after), func(l line) bool { return anywhere.distance(after, l.new) > 0 }); len(shared) > 0 {
			return InDiff, shared
		}
	}
	return Outside, anywhere
}

// find returns the lines on one side that hold quote, nearest to a line.
func find(hunks []hunk, s side, quote string, near int) (best hunk) {
	for _, h := range hunks {
		if h = h.on(s); len(h) == 0 {
			continue
		}
		first, last, ok := window.FindQuote(h.text(), quote, max(near-h[0].number(s)+1, 1))
		if ok && (best == nil || h[first-1:last].distance(s, near) < best.distance(s, near)) {
			best = h[first-1 : last]
		}
	}
	return best
}

// distance is how far a line lies from the hunk, and -1 if there is no hunk.
func (h hunk) distance(s side, number int) int {
	if len(h) == 0 {
		return -1
	}
	return max(h[0].number(s)-number, number-h[len(h)-1].number(s), 0)
}

// putOn puts the finding on lines of f.
func (finding *Finding) putOn(f *file, place Place, lines hunk) {
	s := after
	if place == Deleted { // GitHub's left side takes deleted lines only
		s, lines = before, lines[slices.IndexFunc(lines, line.deleted):]
		for !lines[len(lines)-1].deleted() {
			lines = lines[:len(lines)-1]
		}
		for _, h := range f.hunks {
			for _, l := range h[:max(slices.Index(h, lines[0]), 0)] {
				finding.formerly = max(finding.formerly, l.new)
			}
		}
	}
	finding.Path, finding.Place = f.path, place
	finding.Line, finding.EndLine = lines[0].number(s), lines[len(lines)-1].number(s)
	finding.Quote = text.Plain(strings.TrimSuffix(lines.text(), "\n"))
	finding.identity = f.identity(s, lines[0])
}

// identity names a line by its text and by how many like it come before.
func (f *file) identity(s side, l line) string {
	text, earlier := strings.TrimSpace(l.text), 0
	for _, h := range f.hunks {
		for _, other := range h {
			if n := other.number(s); n > 0 && n < l.number(s) && strings.TrimSpace(other.text) == text {
				earlier++
			}
		}
	}
	return fmt.Sprintf("%t %d %s", s, earlier, text)
}

// fitSuggestion decides whether the suggestion can replace the finding's lines
// at a click. It cannot if it was written for more or less than those lines.
func (finding *Finding) fitSuggestion(claimed string) {
	suggestion, actual := finding.Suggestion, finding.Quote
	if suggestion == "" || text.OneLine(claimed) != text.OneLine(actual) || strings.Contains(actual+suggestion, "\ufffd") {
		return
	}
	margin := func(s string) string { return s[:len(s)-len(strings.TrimLeft(s, " \t"))] }
	if margin(suggestion) == "" && !strings.Contains(actual+suggestion, "\n") {
		suggestion = margin(actual) + suggestion
	}
	if suggestion == actual {
		finding.Suggestion = ""
	} else if margin(suggestion) == margin(actual) || margin(claimed) == margin(actual) && margin(suggestion) != "" {
		finding.Suggestion, finding.Replaces = suggestion, !strings.Contains(suggestion, Marker)
	}
}

// unfenced drops the code fence that a model may put around a suggestion.
func unfenced(code string) string {
	code = strings.TrimLeft(strings.TrimRight(code, " \t\n"), "\n")
	if first, rest, _ := strings.Cut(code, "\n"); strings.HasPrefix(first, "```") && strings.HasSuffix(rest, "\n```") {
		return strings.TrimSuffix(rest, "\n```")
	}
	return code
}
