// Package syntax finds the functions in source code, and the names that a line
// defines or calls. Go is parsed. Other languages are read by their indentation,
// so there the result is a good guess.
package syntax

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
)

// A Function is a run of lines, counted from 1. A callback has no name.
type Function struct {
	Name        string
	First, Last int
}

// languages groups the extensions of files that can call each other.
const languages = `.go
.py .pyi
.js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte
.java .kt .kts .scala .groovy
.c .h .cc .cpp .cxx .hh .hpp .m .mm .cu
.cs
.rs
.rb .rake
.php
.swift
.dart
.lua
.pl .pm
.ex .exs
.zig
.sol
.ps1 .psm1
.sh .bash .zsh
`

// Extensions returns the extensions of a source file's language, or nil if the
// file is not known to be code.
func Extensions(name string) []string {
	for language := range strings.Lines(languages) {
		if all := strings.Fields(language); slices.Contains(all, strings.ToLower(path.Ext(name))) {
			return all
		}
	}
	return nil
}

// Functions lists a file's functions, each before those that it holds.
func Functions(name, source string) []Function {
	if path.Ext(name) == ".go" {
		if functions, err := goFunctions(source); err == nil {
			return functions
		}
	}
	if Extensions(name) == nil && !strings.HasPrefix(source, "#!") {
		return nil
	}
	return indentedFunctions(strings.Split(source, "\n"))
}

func goFunctions(source string) ([]Function, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var functions []Function
	add := func(name string, start, end token.Pos) {
		// Unadjusted, since a //line comment gives positions in another file.
		functions = append(functions, Function{name, positions.PositionFor(start, false).Line, positions.PositionFor(end, false).Line})
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			start := node.Pos()
			if node.Doc != nil {
				start = node.Doc.Pos()
			}
			add(node.Name.Name, start, node.End())
		case *ast.FuncLit:
			add("", node.Pos(), node.End())
		}
		return true
	})
	return functions, nil
}
