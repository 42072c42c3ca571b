// Package text holds the small operations on text that several packages need.
package text

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// escapes matches a terminal's control sequences: CSI, and OSC within one line.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)

// StripEscapes removes a terminal's control sequences, such as colour codes.
func StripEscapes(s string) string { return escapes.ReplaceAllString(s, "") }

// Plain removes what a terminal would obey instead of showing.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		overridesDirection := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
		if unicode.IsControl(r) && r != '\n' && r != '\t' || overridesDirection {
			return -1
		}
		return r
	}, StripEscapes(s))
}

// Printable quotes a name that could otherwise forge a line or steer a terminal.
func Printable(name string) string {
	if name == "" || Plain(name) != name || strings.ContainsAny(name, "\n\t") {
		return strconv.Quote(name)
	}
	return name
}

// OneLine replaces each run of white space with one space.
func OneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// Shorten keeps limit characters from the two ends of s, and marks the gap.
func Shorten(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	runes := []rune(s)
	head, tail := runes[:limit-limit/2], runes[len(runes)-limit/2:]
	return fmt.Sprintf("%s\n[... %d characters left out ...]\n%s", string(head), len(runes)-limit, string(tail))
}

// Plural returns a count with its noun, such as "1 file" or "2 files".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// First returns a copy of the first n items. If there are more, a last item says how many.
func First(items []string, n int) []string {
	if len(items) <= n {
		return slices.Clone(items)
	}
	return append(items[:n:n], fmt.Sprintf("and %d more", len(items)-n))
}

// HasAnyPrefix reports whether s starts with one of the prefixes.
func HasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// HasExtension reports whether a file's name ends, in any case, in one of a space-separated list of extensions.
func HasExtension(name, extensions string) bool {
	return slices.Contains(strings.Fields(extensions), strings.ToLower(path.Ext(name)))
}

// Mentions reports whether s, in any case, holds one of the lower-case phrases.
func Mentions(s string, phrases ...string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s, phrase) })
}

// AppendNew appends the items that are neither empty nor in the list already.
func AppendNew[List ~[]Item, Item comparable](list List, items ...Item) List {
	var empty Item
	for _, item := range items {
		if item != empty && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Notes are messages for the user, in the order in which they arose.
type Notes []string

// Add adds a message, unless it is there already.
func (n *Notes) Add(format string, args ...any) { *n = AppendNew(*n, fmt.Sprintf(format, args...)) }

// JSONSize is the size of s inside a JSON string.
func JSONSize(s string) int {
	// Encoding a string cannot fail.
	encoded, _ := CompactJSON(s)
	return len(encoded) - len(`""`)
}

// Digest returns 16 hex digits that stand for the values.
func Digest(values ...any) string { return Hash(fmt.Sprintf("%q", values)) }

// Hash returns the first 16 hex digits of the SHA-256 of s. Stored names are made with it, so it must not change.
func Hash(s string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s))) }

// activeInJSON matches what encoding/json leaves raw and a terminal would obey.
var activeInJSON = regexp.MustCompile(`[\x7f-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// CompactJSON encodes a value as encoding/json does, with two differences. It leaves out the escapes for HTML, which
// would inflate source code. It also writes a nil slice as [], so that a caller never finds null in place of a list.
func CompactJSON(value any) ([]byte, error) {
	return json.Marshal(value, jsonv1.DefaultOptionsV1(),
		jsontext.EscapeForHTML(false), json.FormatNilSliceAsNull(false))
}

// JSON encodes a value for printing: indented, ending in a line break, and with nothing in it that a terminal or a
// GitHub Actions log would obey. A parser reads the same value as from CompactJSON.
func JSON(value any) (string, error) {
	var out bytes.Buffer
	compact, err := CompactJSON(value)
	_ = jsonv1.Indent(&out, compact, "", "  ")
	escaped := activeInJSON.ReplaceAllStringFunc(out.String(), func(active string) string {
		return fmt.Sprintf(`\u%04x`, []rune(active)[0])
	})
	return strings.ReplaceAll(escaped, "##[", `#\u0023[`) + "\n", err
}

// Clip cuts text after about limit bytes, and marks the cut. Unlike Shorten it adds no line, so it suits a title or a
// code span.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " […]"
}

// Indent starts each line with prefix, and ends each with a line break.
func Indent(prefix, text string) string {
	var b strings.Builder
	for l := range strings.SplitSeq(text, "\n") {
		b.WriteString(strings.TrimRight(prefix+l, " ") + "\n")
	}
	return b.String()
}

// Each returns what convert makes of each item.
func Each[T, U any](items []T, convert func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

// Filter returns a new list of the items for which keep is true.
func Filter[List ~[]T, T any](items List, keep func(T) bool) List {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// WithoutSpace removes all white space.
func WithoutSpace(s string) string { return strings.Join(strings.Fields(s), "") }
