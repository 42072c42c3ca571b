// Package syntax finds the functions and types in source code. Go is parsed. Other languages are read by their
// indentation, once comments and strings are blanked, so there the result is a good guess.
package syntax

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"strings"
)

// A Definition is a function or a type. Its lines are counted from 1.
type Definition struct {
	Name        string // "" for a callback
	First, Last int    // with the annotations above it, and in Go with its comment
	Head        int    // the line that names it
	IsType      bool
}

// A language says how to read the files with some extensions.
type language struct {
	extensions string
	comment    string // starts a comment that ends with its line
	// signatures says that a function can be defined without a keyword, as in C.
	signatures bool
	// backticks says that they enclose a string of many lines.
	backticks bool
}

var languages = []language{
	{".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte", "//", true, true},
	{".c .h .cc .cpp .cxx .hh .hpp .m .mm .cu .cs .java .groovy .dart", "//", true, false},
	{".go", "//", false, true},
	{".kt .kts .scala .rs .php .swift .zig .sol", "//", false, false},
	{".py .pyi .rb .rake .pl .pm .ex .exs .ps1 .psm1", "#", false, false},
	{".sh .bash .zsh", "#", true, false},
	{".lua .sql", "--", false, false},
}

func hasExtension(name, extensions string) bool {
	return strings.Contains(extensions+" ", strings.ToLower(path.Ext(name))+" ") && path.Ext(name) != ""
}

func languageOf(name, source string) (language, bool) {
	for _, l := range languages {
		if hasExtension(name, l.extensions) {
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
	return IsCode(name) || hasExtension(name, ".html .css .yml .yaml .toml .tf .gradle .bat .cmd .hs .clj .r .ipynb") ||
		path.Ext(name) == "" && strings.HasSuffix(name, "file") // such as Dockerfile and Makefile
}

// Definitions lists a file's functions and types, each before those that it holds.
func Definitions(name, source string) []Definition {
	if path.Ext(name) == ".go" {
		if definitions, err := goDefinitions(source); err == nil {
			return definitions
		}
	}
	l, isCode := languageOf(name, source)
	if !isCode {
		return nil
	}
	return l.definitions(rowsOf(l.blank(source)))
}

func goDefinitions(source string) ([]Definition, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	// Positions are unadjusted, since a //line comment gives positions in another file.
	line := func(p token.Pos) int { return positions.PositionFor(p, false).Line }
	var definitions []Definition
	ast.Inspect(file, func(node ast.Node) bool {
		var d Definition
		var comment *ast.CommentGroup
		switch node := node.(type) {
		case *ast.FuncDecl:
			d.Name, comment = node.Name.Name, node.Doc
		case *ast.TypeSpec:
			d.Name, d.IsType = node.Name.Name, true
		case *ast.FuncLit:
		default:
			return true
		}
		d.First, d.Head, d.Last = line(node.Pos()), line(node.Pos()), line(node.End())
		if comment != nil {
			d.First = line(comment.Pos())
		}
		definitions = append(definitions, d)
		return true
	})
	return definitions, nil
}
