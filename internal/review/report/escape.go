package report

import (
	"regexp"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Marker opens the hidden comments by which we know our own posts. Nothing that
// a model or a pull request wrote is rendered with it intact.
const Marker = "<!-- gemini-consult"

// zeroWidth is a zero-width space. It shows as nothing and ends any piece of syntax.
const zeroWidth = "\u200b"

var (
	commandLine = regexp.MustCompile(`(?m)^([\s\p{Z}]*)::`)
	fenceLine   = regexp.MustCompile("^( *)(```+|~~~+)[^`]*$")

	// breakMarkup ends mentions, HTML, links, images, entities and fences. It makes
	// no exception for code spans, so that it need not agree with GitHub's parser
	// on where they end.
	breakMarkup = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer(
			"@", "@"+zeroWidth, "< ", "< ", "<", "<"+zeroWidth, "![", "!"+zeroWidth+"[", "](", "]"+zeroWidth+"(", "]:", "]"+zeroWidth+":",
			"&#", "&"+zeroWidth+"#", "&commat", "&"+zeroWidth+"commat",
			"```", strings.Repeat("`"+zeroWidth, 3), "~~~", strings.Repeat("~"+zeroWidth, 3))
	})
)

// Inert makes text safe for a log that GitHub Actions reads, where a line that
// starts with "::" is a command, and so is "##[" anywhere.
func Inert(out string) string {
	return strings.ReplaceAll(commandLine.ReplaceAllString(out, "$1"+zeroWidth+"::"), "##[", "##"+zeroWidth+"[")
}

// escapeMarkdown makes the model's Markdown unable to notify anyone, load anything or
// reach past its own end. Code blocks keep their text, in fences of our own.
func escapeMarkdown(markdown string) string {
	var out, code strings.Builder
	var margin, fence string
	closeFence := func() {
		out.WriteString("\n" + fenced("", strings.TrimSuffix(code.String(), "\n")) + "\n")
		code.Reset()
		fence = ""
	}
	for l := range strings.Lines(text.Plain(markdown)) {
		trimmed := strings.TrimSpace(l)
		opening := fenceLine.FindStringSubmatch(l)
		switch {
		case fence != "" && strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "":
			closeFence()
		case fence != "":
			code.WriteString(strings.TrimPrefix(l, margin))
		case opening != nil:
			margin, fence = opening[1], opening[2]
		default:
			out.WriteString(breakMarkup().Replace(l))
		}
	}
	if fence != "" {
		closeFence()
	}
	return strings.TrimRight(out.String(), "\n")
}

// escapeLine is escapeMarkdown for text that must stay on its line.
func escapeLine(content string) string {
	return breakMarkup().Replace(text.OneLine(text.Plain(content)))
}

// fenced returns a code block that its content cannot close.
func fenced(info, code string) string {
	fence := backticks(code, 3)
	return fence + info + "\n" + strings.ReplaceAll(code, Marker, "<"+zeroWidth+Marker[1:]) + "\n" + fence + "\n"
}

// span returns a code span. A stray backtick before it could undo it, so its
// text is escaped all the same.
func span(out string) string {
	out = escapeLine(out)
	ticks := backticks(out, 1)
	if len(ticks) > 1 {
		out = " " + out + " "
	}
	return ticks + out + ticks
}

// backticks returns a run that is longer than any in text.
func backticks(out string, atLeast int) string {
	run := 0
	for _, b := range []byte(out) {
		run++
		if b != '`' {
			run = 0
		}
		atLeast = max(atLeast, run+1)
	}
	return strings.Repeat("`", atLeast)
}
