package report

import (
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Marker starts the HTML comments that identify our own posts. Wherever it occurs in text from a model or a pull
// request, it is broken up before that text is rendered.
const Marker = "<!-- gemini-consult"

// zeroWidth is a zero-width space. It is invisible, and syntax that contains it is no longer recognised.
const zeroWidth = "\u200b"

var (
	commandLine = regexp.MustCompile(`(?m)^([\s\p{Z}]*)::`)
	fenceLine   = regexp.MustCompile("^( *)(```+|~~~+)[^`]*$")

	// markupBreaker puts a zero-width space into mentions, HTML, links, images and fences.
	markupBreaker = strings.NewReplacer(
		"@", "@"+zeroWidth, "< ", "< ", "<", "<"+zeroWidth,
		"![", "!"+zeroWidth+"[", "](", "]"+zeroWidth+"(", "]:", "]"+zeroWidth+":",
		"```", strings.Repeat("`"+zeroWidth, 3), "~~~", strings.Repeat("~"+zeroWidth, 3))
	// forgeMarkup matches what a forge adds to Markdown: a bare address, also with a backslash in it; an issue's number
	// after #, ! or GH-; and an entity, which could spell any of those. It also matches Gitea's [[link]] and the start
	// of a formula. A formula could swallow the opening fence of a code block, whose text would then be rendered.
	forgeMarkup = regexp.MustCompile(`(?i):\\?/|ww\\?\.|#[\dx]|(!|gh\\?-)\d|&\w+;|[\\[]\[+|\$\$+`)
)

// breakMarkup puts a zero-width space into all syntax that can mention a user, make a link or load an image. It does so
// in code spans too, because a forge's parser may disagree with us about where a span ends.
func breakMarkup(content string) string {
	return forgeMarkup.ReplaceAllStringFunc(markupBreaker.Replace(content), func(match string) string {
		return strings.Join(strings.Split(match, ""), zeroWidth)
	})
}

// Inert makes text safe for a log that GitHub Actions reads, where a line that
// starts with "::" is a command, and so is "##[" anywhere.
func Inert(content string) string {
	return strings.ReplaceAll(commandLine.ReplaceAllString(content, "$1"+zeroWidth+"::"), "##[", "##"+zeroWidth+"[")
}

// escapeMarkdown makes the model's Markdown unable to notify anyone, to load anything, or to change how the text after
// it is rendered. A code block keeps its text, and gets a new fence that is sure to be closed.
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
			out.WriteString(breakMarkup(l))
		}
	}
	if fence != "" {
		closeFence()
	}
	return strings.TrimRight(out.String(), "\n")
}

// escapeLine joins the model's text into one line, and breaks up its markup.
func escapeLine(content string) string {
	return breakMarkup(text.OneLine(text.Plain(content)))
}

// fenced returns a code block that its content cannot close.
func fenced(info, code string) string {
	fence := backticks(code, 3)
	return fence + info + "\n" + strings.ReplaceAll(code, Marker, "<"+zeroWidth+Marker[1:]) + "\n" + fence + "\n"
}

// codeSpan returns a code span. The code is escaped too, because a stray backtick earlier on the line could make the
// span ordinary text.
func codeSpan(code string) string {
	code = escapeLine(code)
	ticks := backticks(code, 1)
	if len(ticks) > 1 {
		code = " " + code + " "
	}
	return ticks + code + ticks
}

// backticks returns a run of at least atLeast backticks that is longer than any run in code.
func backticks(code string, atLeast int) string {
	run := strings.Repeat("`", atLeast)
	for strings.Contains(code, run) {
		run += "`"
	}
	return run
}
