package review

import (
	"cmp"
	"context"
	_ "embed" // the prompts
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	//go:embed prompts/review.md
	instructions string
	//go:embed prompts/again.md
	askAgain string
	//go:embed prompts/verify.md
	verifyInstructions string
)

// The size limits for the pieces of the first call's request. Together they stay well under 256 KB, because the Gemini
// CLI truncates tool results once a chat is longer than that.
const (
	partBytes        = 96 << 10
	guidanceBytes    = 32 << 10
	descriptionBytes = 8 << 10
	listBytes        = 8 << 10
	raisedBytes      = 16 << 10
	replyBytes       = 1500
	maxReplies       = 5
	discussedBytes   = 32 << 10 // for the diff that the history keeps
	maxContextBytes  = 2000     // for an unchanged line, and for a changed line that is cut
)

// A part is the piece of the change that is sent in one request.
type part struct {
	text  []byte
	paths []string
}

// split packs the files into parts. A file or a hunk is spread over several parts only if it is larger than one part.
// clean redacts the headings, because a file's name can hold a secret too.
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
		begin := func(newPart bool) {
			if newPart {
				current = &part{}
				parts = append(parts, current)
			}
			current.text = append(current.text, heading...)
			current.paths = append(current.paths, f.Path)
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

// heading names a file and says what the change does to it.
func (f *file) heading() string {
	status := "modified"
	switch {
	case f.Created:
		status = "new"
	case f.nameOnly:
		status = "deleted; its lines are not shown"
	case f.Removed:
		status = "deleted"
	case f.Path != f.OldPath:
		status = "was " + text.Printable(f.OldPath)
	}
	const symlinkMode = 0o120000
	if f.Mode == symlinkMode {
		status += ", a symbolic link"
	} else if f.Mode != 0 && f.OldMode != 0 && f.Mode != f.OldMode {
		status += fmt.Sprintf(", mode %o to %o", f.OldMode, f.Mode)
	}
	return text.Printable(f.Path) + " (" + status + ")"
}

// numbered renders a hunk with a mark and a number before each line. That prefix also keeps code from posing as our own
// text in the prompt.
func numbered(h change.Hunk) string {
	var b strings.Builder
	if max(h[0].Old, h[0].New) > 1 {
		b.WriteString("...\n")
	}
	for _, l := range h {
		if !l.Changed() {
			l.Text = text.Clip(l.Text, maxContextBytes)
		}
		b.WriteString(string(l.Mark()) + strconv.Itoa(cmp.Or(l.New, l.Old)) + "|" + l.Text + "\n")
	}
	return b.String()
}

// about renders the guidance for the files, the change's description and the focus. rulesLimit is the most bytes of
// guidance, and limit the most bytes of each of the other two. The notes say what did not fit.
func (p plan) about(ctx context.Context, files []*file, rulesLimit, limit int) (about string, notes []string) {
	guidance := p.guidanceFor(ctx, files...)
	section := func(title, body string, limit int) {
		// Redact before clipping and quoting, either of which could make a secret unrecognisable.
		body = p.Redactor.Clean(strings.TrimSpace(body))
		if len(body) > limit {
			notes = append(notes, fmt.Sprintf("%s: only the first %d KB was sent.", title, limit>>10))
		}
		if body != "" {
			about += fmt.Sprintf("# %s\n\n%s\n", title, quoted(body, limit))
		}
	}
	section("The project's guidance", guidance.Text, rulesLimit)
	section("The author's description", p.Change.Description, limit)
	section("What the person asking wants you to focus on", p.Focus, limit)
	return about, append(notes, guidance.Notes...)
}

// quoted makes outside text a block quote, so that it cannot pose as our own text in the prompt.
func quoted(content string, limit int) string { return text.Indent("> ", text.Clip(content, limit)) }

// scope lists all the changed files, unless one request shows them all. Without the list, the model would report the
// code of the other files as missing.
func (p plan) scope() string {
	if len(p.parts) == 1 && len(p.fresh) == len(p.files) {
		return ""
	}
	list := strings.Join(text.Each(p.files, (*file).heading), "\n")
	return "# All changed files\n\nReview and summarise only those under \"The change\". " +
		"The others are reviewed apart.\n\n" + text.Indent("- ", text.Clip(p.clean(list), listBytes)) + "\n"
}

// partText returns the question for one part. It lists the earlier findings in the part's files, with their replies.
func (p plan) partText(part *part) string {
	var raised strings.Builder
	for _, r := range p.records {
		listed := r.Rule == finding.RuleModel && (r.Counts() || r.Status == finding.Dismissed)
		if listed && slices.Contains(part.paths, r.Path) {
			fmt.Fprintf(&raised, "- %s (%s) %s%s", r.ID, r.Status, p.headline(r), p.replies(r))
		}
	}
	earlier := ""
	if raised.Len() > 0 {
		earlier = "# Raised before\n\nLeave out the dismissed ones, and report an open one if it still holds. " +
			"Give each finding one more key, `repeats`: the id below of the same problem, or `new` for a different " +
			"problem, even on the same line.\n\n" + text.Clip(raised.String(), raisedBytes) + "\n"
	}
	return p.preface + earlier + "# The change\n" + string(part.text)
}

// headline describes a finding to the model in one line.
func (p plan) headline(r finding.Record) string {
	return fmt.Sprintf("%s%s: %s: %s\n", p.clean(r.Where()), r.Remark(), r.Severity, p.clean(r.Title))
}

// replies renders the latest replies that people have written to a finding.
func (p plan) replies(r finding.Record) string {
	var b strings.Builder
	for _, reply := range r.Replies[max(len(r.Replies)-maxReplies, 0):] {
		role := "who is not a maintainer"
		if reply.Maintainer {
			role = "a maintainer"
		}
		author := p.clean(text.Printable(reply.Author))
		fmt.Fprintf(&b, "%s, %s, replied:\n%s", author, role, quoted(p.clean(reply.Body), replyBytes))
	}
	return b.String()
}

// A fileLine is a line and the path of its file.
type fileLine struct {
	path string
	change.Line
}

// diff renders the changed lines of files with some context, in about limit bytes. It leaves out the lines in shown.
func (p plan) diff(files []*file, shown map[fileLine]bool, context, limit int) string {
	var b strings.Builder
	for _, f := range files {
		if b.Len() > limit {
			break
		}
		hunks := f.Runs(func(l change.Line) (bool, int) { return l.Changed() && !shown[fileLine{f.Path, l}], context })
		if hunks != nil {
			b.WriteString("\n## " + p.clean(f.heading()) + "\n" + strings.Join(text.Each(hunks, numbered), ""))
		}
	}
	return text.Clip(b.String(), limit)
}
