package review

import (
	"cmp"
	"context"
	_ "embed" // the prompts
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	//go:embed prompts/review.md
	instructions string
	//go:embed prompts/again.md
	askAgain string
)

// With its preface a part stays well under 256 KB. Once a chat is longer, the CLI shortens what the tools return.
const (
	partBytes        = 96 << 10
	guidanceBytes    = 32 << 10
	descriptionBytes = 8 << 10
	listBytes        = 8 << 10
	maxContextBytes  = 2000 // of an unchanged line
)

// A part is the share of the change that one request carries.
type part struct {
	text  []byte
	files []*file
}

// split packs the files into parts. It breaks a file only if it fits in no part,
// and a hunk likewise. clean redacts the headings, since a file's name can be a secret too.
func split(files []*file, clean func(string) string) []*part {
	var parts []*part
	var current *part
	space := func() int {
		if current == nil {
			return 0
		}
		return partBytes - len(current.text)
	}
	for _, f := range files {
		heading := "\n## " + clean(f.heading()) + "\n"
		begin := func(fresh bool) {
			if fresh {
				current = &part{}
				parts = append(parts, current)
			}
			current.text = append(current.text, heading...)
			current.files = append(current.files, f)
		}
		var hunks []string
		size := len(heading)
		for _, h := range f.shown {
			hunks = append(hunks, numbered(h))
			size += len(hunks[len(hunks)-1])
		}
		begin(size > space() && (size <= partBytes || space() < partBytes/2))
		for i, h := range hunks {
			if i > 0 && len(h) > space() && len(heading)+len(h) <= partBytes {
				begin(true)
			}
			for l := range strings.Lines(h) {
				if len(l) > space() {
					begin(true)
					current.text = append(current.text, "...\n"...)
				}
				current.text = append(current.text, l...)
			}
		}
	}
	return parts
}

func (f *file) heading() string {
	var facts []string
	switch {
	case f.Created:
		facts = append(facts, "new")
	case f.nameOnly:
		facts = append(facts, "deleted; its lines are not shown")
	case f.Removed:
		facts = append(facts, "deleted")
	case f.Path != f.OldPath:
		facts = append(facts, "was "+text.Printable(f.OldPath))
	default:
		facts = append(facts, "modified")
	}
	const symlinkMode = 0o120000
	if f.Mode == symlinkMode {
		facts = append(facts, "a symbolic link")
	} else if f.Mode != 0 && f.OldMode != 0 && f.Mode != f.OldMode {
		facts = append(facts, fmt.Sprintf("mode %o to %o", f.OldMode, f.Mode))
	}
	return fmt.Sprintf("%s (%s)", text.Printable(f.Path), strings.Join(facts, ", "))
}

// numbered shows a hunk. Since every line gets a prefix, code cannot pose as a
// part of the prompt.
func numbered(h change.Hunk) string {
	var b strings.Builder
	if max(h[0].Old, h[0].New) > 1 {
		b.WriteString("...\n")
	}
	for _, l := range h {
		if !l.Changed() {
			l.Text = text.Clip(l.Text, maxContextBytes)
		}
		fmt.Fprintf(&b, "%c%d|%s\n", l.Mark(), cmp.Or(l.New, l.Old), l.Text)
	}
	return b.String()
}

// preface is what every part is told before its share of the change. It holds the rules for the files.
func preface(ctx context.Context, c *change.Change, r *redact.Redactor, focus string, files []*file) (preface string, notes []string) {
	var b strings.Builder
	section := func(title, body string, limit int) {
		// Redacting comes first: a secret that is cut short or quoted may go unrecognised.
		body, _ = r.Redact(strings.TrimSpace(body))
		if len(body) > limit {
			notes = append(notes, fmt.Sprintf("%s: only the first %d KB was sent.", title, limit>>10))
		}
		if body != "" {
			fmt.Fprintf(&b, "# %s\n\n%s\n", title, text.Indent("> ", text.Clip(body, limit)))
		}
	}
	w := openWindow(c, c.GuidanceRev, r)
	defer w.Close()
	guidance := guidanceIn(ctx, w, files)
	section("The project's guidance", guidance.Text, guidanceBytes)
	section("The author's description", c.Description, descriptionBytes)
	section("What the person asking wants you to focus on", focus, descriptionBytes)
	return b.String(), append(notes, guidance.Notes...)
}

// scope tells a part that it is one of several, so that it does not report as
// missing what another part holds.
func scope(files []*file, parts int, clean func(string) string) string {
	if parts == 1 {
		return ""
	}
	var list strings.Builder
	for _, f := range files {
		fmt.Fprintf(&list, "- %s\n", clean(f.heading()))
	}
	return fmt.Sprintf("# All changed files\n\nThe change is reviewed in %d parts. Review and summarise only the part below.\n\n%s\n", parts, text.Clip(list.String(), listBytes))
}
