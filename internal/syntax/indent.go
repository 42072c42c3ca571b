package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxSignatureLines = 30
	maxLineBytes      = 1000 // a longer line is data
)

var (
	// A line that starts so belongs to the block above it, although it is no deeper.
	continuation = regexp.MustCompile(`^([)\]{}>]|(end|where|rescue|ensure)\b)`)
	label        = regexp.MustCompile(`^\w+:;?$`)
	callback     = regexp.MustCompile(`\b(function|lambda)\b|=>|->\s*\{|\bdo( \|.*\|)?$|\|\s*\{$`)
)

// A row is a line of code, without its indentation.
type row struct {
	number, depth int
	text          string
}

// indentedFunctions takes a line and the deeper ones below it for a block, and
// keeps the blocks that start as a function does.
func indentedFunctions(lines []string) []Function {
	rows := codeRows(lines)
	var functions []Function
	for i, head := range rows {
		if i+1 == len(rows) || rows[i+1].depth <= head.depth && !text.HasAnyPrefix(rows[i+1].text, "{", "where") {
			continue
		}
		name := Defines(head.text)
		isCallback := callback.MatchString(head.text)
		signed, _ := signature(head.text)
		if name == "" && signed == "" && !isCallback {
			continue
		}
		block := rows[i:blockEnd(rows, i)]
		if name == "" && signed != "" && hasBody(block) {
			name = signed
		}
		if name == "" && !isCallback {
			continue
		}
		first := i
		for first > 0 && rows[first-1].depth == head.depth && rows[first-1].number == rows[first].number-1 && leadsIn(rows[first-1].text) {
			first--
		}
		functions = append(functions, Function{name, rows[first].number, block[len(block)-1].number})
	}
	return functions
}

// leadsIn reports whether the line above a function is part of it: an
// annotation, or a return type on a line of its own.
func leadsIn(line string) bool {
	return text.HasAnyPrefix(line, "@", "#[", "template") || !strings.ContainsAny(line, "(){}[];:=,\"'") && !continuation.MatchString(line)
}

// codeRows leaves out the lines whose indentation says nothing: blank ones,
// comments, labels, preprocessor lines and the inside of long strings.
func codeRows(lines []string) []row {
	var rows []row
	quote := ""
	for i, line := range lines {
		code := strings.TrimSpace(line)
		if quote != "" {
			if strings.Count(code, quote)%2 == 1 {
				quote = ""
				// The string's last line ends the statement that began it.
				rows = append(rows, row{i + 1, rows[len(rows)-1].depth, ""})
			}
			continue
		}
		isComment := code == "*" || text.HasAnyPrefix(code, "//", "/*", "* ", "*/", "-- ", "#") && !strings.HasPrefix(code, "#[")
		depth := len(line) - len(strings.TrimLeft(line, " \t"))
		if code == "" || isComment || depth < 2 && code != "try:" && code != "else:" && code != "except:" && label.MatchString(code) {
			continue
		}
		for _, mark := range []string{`"""`, `'''`, "`"} {
			if quote == "" && strings.Count(code, mark)%2 == 1 && !strings.Contains(code, mark+`'`) && !strings.Contains(code, `"`+mark+`"`) && (mark != "`" || !strings.Contains(code, "```")) {
				quote = mark
			}
		}
		rows = append(rows, row{i + 1, depth + 7*strings.Count(line[:depth], "\t"), code[:min(len(code), maxLineBytes)]})
	}
	return rows
}

// blockEnd returns the index after the block that starts at a row.
func blockEnd(rows []row, start int) int {
	depth, end := rows[start].depth, start+1
	for ; end < len(rows) && rows[end].depth >= depth; end++ {
		if r := rows[end]; r.depth == depth && r.text != "" && !continuation.MatchString(r.text) {
			break
		}
	}
	return end
}

// hasBody reports whether a brace follows the brackets that a block starts with,
// which tells a definition from a call.
func hasBody(block []row) bool {
	open := 0
	for i, r := range block[:min(len(block), maxSignatureLines)] {
		if open += strings.Count(r.text, "(") - strings.Count(r.text, ")"); open <= 0 {
			return slices.ContainsFunc(block[i:min(len(block), i+5)], func(r row) bool {
				code, _, _ := strings.Cut(r.text, " /") // a comment may follow
				return strings.HasSuffix(code, "{")
			})
		}
	}
	return false
}
