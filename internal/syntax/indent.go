package syntax

import (
	"math"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxSignatureLines = 30
	maxContinuations  = 100 // of one block; without a limit, a file of brackets would take quadratic time
	maxLineBytes      = 300 // the rest of a longer line is not looked at
)

var (
	// As in "export class Name<T>" and "pub(crate) struct Name {".
	typeHead = regexp.MustCompile(modifiers + `(?:class|struct|interface|enum|trait|type|record|object|protocol|` +
		`module) ([\w$]+) ?(?:$|[({<:=[]|extends|implements|struct|interface|func)`)
	// As in "pub fn name", "def self.name" and "func (r *T) name".
	keywordHead = regexp.MustCompile(modifiers + `(?:defp?|fn|func|fun|function|sub)\*? [*&]?` +
		`(?:\([^)]*\) |<[^>]*> )?(?:[\w$]+[.:])*([\w$]+)`)
	// As in "name: function" and "const name = async x =>".
	assignedHead = regexp.MustCompile(assignment + `(?:function\b|[\w$]+ =>)`)
	// These two end at the bracket that opens the parameters, as in "const name = (" and "static int *name(".
	arrowHead     = regexp.MustCompile(assignment + `(?:<.*>)?\(`)
	signatureHead = regexp.MustCompile(`^(?:[\w\s*&<>\[\],.:?@]*[\s*&:])?[~#]?([\w$]+)\s*(?:<[^(]*>)?\s*\(`)
	// These are what must follow the parameters.
	arrow = regexp.MustCompile(`^(:.*)? ?=>`)
	body  = regexp.MustCompile(`^ ?([:\w-][^;]*)?\{`)

	statement = regexp.MustCompile(`\b(if|else|for|foreach|while|switch|case|catch|try|do|with|using|lock|` +
		`synchronized|return|yield|await|throw|new|function|in|of)\b|^async ?\($`)
	callback = regexp.MustCompile(`\b(function|func|lambda)\b|=>|->\s*\{|\bdo( \|.*\|)?$|\|\s*\{$`)

	// A line that matches continuation belongs to the block above it, although it is not indented further.
	continuation = regexp.MustCompile(`^([)\]{}>]|(end|where|rescue|ensure)\b[^(=]*$)`)
	// An annotation, or a return type on a line of its own, belongs to the definition below it.
	leadIn       = regexp.MustCompile(`^(@|#\[|template\b|[\w *]+$)`)
	label        = regexp.MustCompile(`^\w+:$`)
	preprocessor = regexp.MustCompile(`^#\s*(if|el|endif|define|undef|pragma|include)`)
)

const (
	modifiers = `^(?:(?:pub\S*|\w*private|protected|internal|export|default|declare|static|final|abstract|sealed|` +
		`partial|open|override|async|suspend|inline|const|unsafe|extern|""|local|data|case|enum|typedef|mutating) )*`
	assignment = `^(?:[\w.$#]+[ .])*?#?([\w$]+)(?:: [^=]+ =| ?[=:]) ?(?:async )?`
)

// A row is a line of code, without its indentation.
type row struct {
	number, depth int
	text          string
}

// rowsOf leaves out the lines whose indentation says nothing: blank ones, preprocessor lines and labels at the margin.
func rowsOf(lines []string) []row {
	var rows []row
	for i, line := range lines {
		code := strings.TrimSpace(line)
		depth := len(line) - len(strings.TrimLeft(line, " \t"))
		switch {
		case code == "", code[0] == '#' && preprocessor.MatchString(code):
			continue
		case depth == 0 && code != "try:" && code != "else:" && label.MatchString(code):
			continue
		case strings.HasPrefix(code, stringEnd):
			depth = math.MaxInt
		default:
			depth += 7 * strings.Count(line[:depth], "\t")
		}
		rows = append(rows, row{i + 1, depth, code[:min(len(code), maxLineBytes)]})
	}
	return rows
}

// definitions returns the blocks that define a function or a type. A block is a row and the deeper rows below it.
func (l language) definitions(rows []row) []Definition {
	var definitions []Definition
	for i, head := range rows {
		end := blockEnd(rows, i)
		// Most rows are plain statements, which need no closer look.
		if end == i+1 && !strings.ContainsAny(head.text, "{>") &&
			!text.HasAnyPrefix(head.text, "type ", "export ", "def ", "class ") {
			continue
		}
		d := Definition{First: head.number, Head: head.number, Last: rows[end-1].number}
		d.Name = nameIn(typeHead, head.text)
		if d.IsType = d.Name != ""; !d.IsType {
			d.Name = l.functionName(rows[i:end])
		}
		// A row that starts with a bracket only ends the parameters of a function that began above it.
		if d.Name == "" && (end == i+1 || head.text[0] == ')' || !callback.MatchString(head.text)) {
			continue
		}
		for j := i - 1; j >= 0 && rows[j].number == d.First-1 && rows[j].depth == head.depth; j-- {
			if leadIn.MatchString(rows[j].text) && !continuation.MatchString(rows[j].text) {
				d.First--
			}
		}
		definitions = append(definitions, d)
	}
	return definitions
}

// blockEnd returns the index after the block that starts at a row. A row as deep as the first ends the block if it
// closes a brace or a statement.
func blockEnd(rows []row, start int) int {
	depth, end := rows[start].depth, start+1
	for continuations := 0; end < len(rows) && continuations < maxContinuations; end++ {
		last, next := rows[end-1], rows[end]
		if next.depth == depth {
			continuations++
		}
		if last.depth == depth && endsIn(last.text, "};") ||
			next.depth < depth || next.depth == depth && !continuation.MatchString(next.text) {
			break
		}
	}
	return end
}

func nameIn(head *regexp.Regexp, code string) string {
	if m := head.FindStringSubmatch(code); m != nil {
		return m[1]
	}
	return ""
}

// functionName returns the name of the function that a block defines, or "". Without a keyword, what follows the
// parameters tells a definition from a call.
func (l language) functionName(block []row) string {
	head := block[0].text
	name := nameIn(keywordHead, head)
	if name == "" && l.comment != "#" { // where "#" starts a comment, "function" is an ordinary name
		name = nameIn(assignedHead, head)
	}
	if name != "" || !l.signatures {
		return name
	}
	if m := arrowHead.FindStringSubmatch(head); m != nil && arrow.MatchString(afterParameters(block, len(m[0]))) {
		return m[1]
	}
	m := signatureHead.FindStringSubmatch(head)
	if m == nil || statement.MatchString(m[0]) || !body.MatchString(afterParameters(block, len(m[0]))) {
		return ""
	}
	return m[1]
}

// afterParameters returns what follows the brackets that open just before an offset in a block's first row.
func afterParameters(block []row, offset int) string {
	var code string
	for _, r := range block[:min(len(block), maxSignatureLines)] {
		code += r.text + " "
	}
	for open := 1; offset < len(code) && open > 0; offset++ {
		switch code[offset] {
		case '(':
			open++
		case ')':
			open--
		}
	}
	return code[offset:]
}
