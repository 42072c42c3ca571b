package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const (
	diffContext = 3 // GitHub accepts a comment up to this many lines from a change
	titleBytes  = 200
)

// quoteExtras matches what a model may add to a quote: the deleted lines before it, or a remark after a line.
// It also matches \b and \f, because package block keeps those two JSON escapes as a backslash and a letter.
var quoteExtras = regexp.MustCompile(`(?m)^-.*\n|[ \t]+(//|#|<-+) .*$|\\[bf]`)

// clean removes control characters and secrets from outside text, so that it can be sent or shown.
func (p plan) clean(content string) string { return p.Redactor.Clean(text.Plain(content)) }

// place turns a model's claim into a record. The lines are found by the claim's quote, because a model's
// line numbers are often wrong.
func (p plan) place(ctx context.Context, c claim) finding.Record {
	found := finding.Finding{
		Rule: finding.RuleModel, Severity: severity(c.Severity), Body: strings.TrimSpace(p.clean(c.Body)),
		Suggestion: unfenced(p.clean(c.Suggestion)),
	}
	title := text.OneLine(p.clean(c.Title))
	if len(title) > titleBytes {
		found.Body = strings.TrimSpace(title + "\n\n" + found.Body)
	}
	found.Title = text.Clip(cmp.Or(title, text.OneLine(found.Body)), titleBytes)
	// Applying a suggestion that has a placeholder would overwrite the real secret.
	if redact.HasPlaceholder(found.Suggestion) {
		found.Suggestion = ""
	}

	f := p.claimedFile(ctx, c)
	place, lines := f.locate(c.Quote, int(c.Line))
	if place == finding.Nowhere {
		place, lines = f.locate(quoteExtras.ReplaceAllString(c.Quote, ""), int(c.Line))
	}
	if place == finding.Nowhere {
		found.Path, found.Place, found.Quote = p.clean(f.Path), place, p.clean(c.Quote)
		found.Line, found.EndLine = int(c.Line), int(c.Line)
	} else if putOn(&found, f, place, lines); place != finding.Deleted {
		fitSuggestion(&found, c.Quote)
	}
	found.ID = finding.NewID(found.Path, found.Quote, found.Title)
	record := finding.Record{Finding: found, Repeats: string(c.Repeats), InNewFile: f.Created, Content: f.Content()}
	// The model's own "older" is accepted only for unchanged lines. For a changed line, the second call decides.
	if c.Older == "true" && lines != nil && !slices.ContainsFunc(lines, change.Line.Changed) {
		record.Status = finding.Older
	}
	return record
}

// current returns a file as it is after the change. A file that is not sent with the change is read through the window,
// so the rules for the model's tools apply. After an error the file is still returned, with no lines.
func (p plan) current(ctx context.Context, name string) (*file, error) {
	if f := p.changed[name]; f != nil && (f.Removed || p.sent[name] != nil) {
		return cmp.Or(p.sent[name], &file{File: &change.File{Path: name, Removed: true}}), nil
	}
	content, err := p.window.Text(ctx, name)
	return &file{File: change.Unchanged(name, content)}, err
}

// claimedFile returns the file that a claim is about. If the claim's path is missing or inexact, a changed file is
// chosen only if no other changed file fits the claim.
func (p plan) claimedFile(ctx context.Context, c claim) *file {
	name := path.Clean(strings.Trim(c.Path, " `"))
	if below, ok := paths.Within(p.Change.Root, name); ok {
		name = below
	}
	lacksQuote := func(f *file) bool {
		place, _ := f.locate(c.Quote, int(c.Line))
		return place == finding.Nowhere
	}
	exact, err := p.current(ctx, name)
	if err == nil && !lacksQuote(exact) {
		return exact
	}
	slashed := "/" + strings.ReplaceAll(name, `\`, "/")
	fitting := slices.DeleteFunc(slices.Collect(maps.Values(p.sent)), func(f *file) bool {
		if name == "." {
			return lacksQuote(f)
		}
		return f.OldPath != name && !strings.EqualFold(f.Path, name) && text.Printable(f.Path) != c.Path &&
			!strings.HasSuffix(slashed, "/"+f.Path) && !strings.HasSuffix(f.Path, slashed)
	})
	if len(fitting) == 1 && (err != nil || !lacksQuote(fitting[0])) {
		return fitting[0]
	}
	return exact
}

// locate finds the lines of a quote. near is the line number that the model gave. If the quote occurs several times,
// the occurrence on that line is preferred, then one in the diff, and then the nearest.
func (f *file) locate(quote string, near int) (finding.Place, change.Hunk) {
	diff := f.Around(diffContext)
	anywhere := findQuote(f.Hunks, change.After, quote, near)
	deleted := findQuote(diff, change.Before, quote, near)
	if !slices.ContainsFunc(deleted, change.Line.Deleted) {
		deleted = nil
	}
	inDiff := findQuote(diff, change.After, quote, near)
	switch {
	case distance(inDiff, change.After, near) == 0:
		return finding.InDiff, inDiff
	case distance(deleted, change.Before, near) == 0 && !slices.ContainsFunc(inDiff, change.Line.Added):
		return finding.Deleted, deleted
	case distance(anywhere, change.After, near) == 0:
		// The quote is on the given line, but not wholly in the diff. The code after the switch handles that.
	case inDiff != nil:
		return finding.InDiff, inDiff
	case deleted != nil:
		return finding.Deleted, deleted
	case anywhere == nil:
		// The quote may run across deleted and added lines, as the diff showed them.
		for _, h := range diff {
			first, last, ok := window.FindQuote(h.Text(), quote, near)
			if ok && len(h[first-1:last].On(change.After)) > 0 {
				return finding.InDiff, h[first-1 : last].On(change.After)
			}
		}
		return finding.Nowhere, nil
	}
	// A quote that only begins or ends in the diff is placed on its lines that are in the diff.
	unquoted := func(l change.Line) bool { return distance(anywhere, change.After, l.New) > 0 }
	for _, h := range diff {
		if shared := slices.DeleteFunc(h.On(change.After), unquoted); len(shared) > 0 {
			return finding.InDiff, shared
		}
	}
	return finding.Outside, anywhere
}

// findQuote returns the lines on one side that hold quote, choosing the occurrence nearest to the line near. It ignores
// control characters, because they are removed from a quote before it is stored.
func findQuote(hunks []change.Hunk, s change.Side, quote string, near int) (best change.Hunk) {
	for _, h := range hunks {
		if h = h.On(s); len(h) == 0 {
			continue
		}
		first, last, ok := window.FindQuote(text.Plain(h.Text()), text.Plain(quote), max(near-h[0].Number(s)+1, 1))
		if ok && (best == nil || distance(h[first-1:last], s, near) < distance(best, s, near)) {
			best = h[first-1 : last]
		}
	}
	return best
}

// distance returns how many lines away from a hunk a line is. It is 0 inside the hunk, and -1 if the hunk is empty.
func distance(h change.Hunk, s change.Side, number int) int {
	if len(h) == 0 {
		return -1
	}
	return max(h[0].Number(s)-number, number-h[len(h)-1].Number(s), 0)
}

// putOn sets a finding's path, place, line numbers and quote to those of some lines of f.
func putOn(found *finding.Finding, f *file, place finding.Place, lines change.Hunk) {
	s := change.After
	if place == finding.Deleted {
		// A comment on the left side of GitHub's diff must start and end on a deleted line.
		s, lines = change.Before, lines[slices.IndexFunc(lines, change.Line.Deleted):]
		for !lines[len(lines)-1].Deleted() {
			lines = lines[:len(lines)-1]
		}
		for _, h := range f.Hunks {
			for _, l := range h[:max(slices.Index(h, lines[0]), 0)] {
				found.Formerly = max(found.Formerly, l.New)
			}
		}
	}
	found.Path, found.Place = f.Path, place
	found.Line, found.EndLine = lines[0].Number(s), lines[len(lines)-1].Number(s)
	found.Quote = text.Plain(strings.TrimSuffix(lines.Text(), "\n"))
	found.Identity = f.identity(s, lines[0])
	if found.Suggestion != "" {
		found.Repeated = strings.Count(slices.Concat(f.Hunks...).On(s).Text(), found.Quote) > 1
	}
}

// identity identifies a line without its number: by its text, and by how many earlier lines have the same text.
func (f *file) identity(s change.Side, l change.Line) string {
	text, earlier := strings.TrimSpace(l.Text), 0
	for _, h := range f.Hunks {
		for _, other := range h {
			if n := other.Number(s); n > 0 && n < l.Number(s) && strings.TrimSpace(other.Text) == text {
				earlier++
			}
		}
	}
	return fmt.Sprintf("%t %d %s", s, earlier, text)
}

// fitSuggestion sets Replaces if the suggestion can replace the finding's lines as it is. That requires that claimed,
// the model's own quote, covers exactly those lines, and that the indentation agrees. A suggestion of one line that has
// no indentation is given the indentation of the line that it replaces.
func fitSuggestion(found *finding.Finding, claimed string) {
	suggestion, actual := found.Suggestion, found.Quote
	if suggestion == "" || text.OneLine(claimed) != text.OneLine(actual) ||
		strings.Contains(actual+suggestion, "\ufffd") {
		return
	}
	if margin(suggestion) == "" && !strings.Contains(actual+suggestion, "\n") {
		suggestion = margin(actual) + suggestion
	}
	if suggestion == actual {
		found.Suggestion = ""
	} else if margin(suggestion) == margin(actual) || margin(claimed) == margin(actual) && margin(suggestion) != "" {
		found.Suggestion, found.Replaces = suggestion, !strings.Contains(suggestion, report.Marker)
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

// margin returns a line's indentation.
func margin(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }
