// Package syntax finds the functions and types in source code. It blanks comments and strings, and then reads blocks
// by their indentation, so the result is a good guess for code that is formatted in any usual way.
package syntax

import (
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Definition is a function or a type. Its lines are counted from 1.
type Definition struct {
	Name        string // "" for a callback
	First, Last int    // with the annotations and comments above it
	Head        int    // the line that names it
	IsType      bool
}

// A language says how to read the files with some extensions.
type language struct {
	extensions string
	comment    string // starts a comment that ends with its line
	// signatures says that a function can be defined without a keyword, as in C.
	signatures bool
	// backticks says that backticks enclose a multi-line string, as in JavaScript.
	backticks bool
}

var languages = []language{
	{".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte", "//", true, true},
	{".c .h .cc .cpp .cxx .hh .hpp .m .mm .cu .cs .java .groovy .dart", "//", true, false},
	{".go", "//", false, false},
	{".kt .kts .scala .rs .php .swift .zig .sol", "//", false, false},
	{".py .pyi .rb .rake .pl .pm .ex .exs .ps1 .psm1", "#", false, false},
	{".sh .bash .zsh", "#", true, false},
	{".lua", "--", false, false},
	{".sql", "--", false, false},
}

func languageOf(name, source string) (language, bool) {
	for _, l := range languages {
		if text.HasExtension(name, l.extensions) {
			return l, true
		}
	}
	return language{comment: "#", signatures: true}, strings.HasPrefix(source, "#!")
}

// IsCode reports whether a file's name is that of a language whose definitions can be found.
func IsCode(name string) bool {
	_, isCode := languageOf(name, "")
	return isCode
}

// IsSource reports whether a file's name is that of code, or of markup or settings that can hold code.
func IsSource(name string) bool {
	return IsCode(name) ||
		text.HasExtension(name, ".html .css .yml .yaml .toml .tf .gradle .bat .cmd .hs .clj .r .ipynb .cmake") ||
		path.Base(name) == "CMakeLists.txt" ||
		path.Ext(name) == "" && strings.HasSuffix(name, "file") // such as Dockerfile and Makefile
}

// IsProse reports whether a file's name is that of documentation. CMake and pip also use the extension .txt.
func IsProse(name string) bool {
	base := strings.ToLower(path.Base(name))
	if text.HasExtension(name, ".txt") {
		return !IsSource(name) && !strings.Contains(base, "requirements") && path.Dir(name) != "requirements"
	}
	return text.HasExtension(name, ".md .mdx .markdown .rst .adoc") ||
		slices.Contains([]string{"readme", "changelog", "license"}, base)
}

// Definitions lists a file's functions and types, with an outer definition before those nested in it.
func Definitions(name, source string) []Definition {
	l, isCode := languageOf(name, source)
	if !isCode {
		return nil
	}
	code := strings.Split(l.blank(source), "\n")
	definitions, lines := l.definitions(rowsOf(code)), strings.Split(source, "\n")
	for i := range definitions {
		// A line that has text but no code is a comment.
		for above := definitions[i].First - 2; above >= 0 && isBlank(code[above]) && !isBlank(lines[above]); above-- {
			definitions[i].First--
		}
	}
	return definitions
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }
