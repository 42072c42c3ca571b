package redact

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A leadWalk follows every path through a regexp until it has spelt a keyword.
type leadWalk struct {
	program  *syntax.Prog
	keywords []string
	alphabet []rune
	known    map[leadState]int
	matched  bool // some path matched without a keyword
}

type leadState struct {
	pc    uint32
	spelt string // the start of a keyword
}

// from returns the most bytes that a path from s takes to finish a keyword.
func (w *leadWalk) from(s leadState) int {
	if n, ok := w.known[s]; ok || w.matched {
		return n
	}
	w.known[s] = reach // what a loop back to here counts as
	inst, n := &w.program.Inst[s.pc], 0
	switch inst.Op {
	case syntax.InstFail:
	case syntax.InstMatch:
		w.matched = true
	case syntax.InstAlt, syntax.InstAltMatch:
		n = max(w.from(leadState{inst.Out, s.spelt}), w.from(leadState{inst.Arg, s.spelt}))
	case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
		n = w.from(leadState{inst.Out, s.spelt})
	default:
		n = width(inst.Rune) + w.across(inst, s.spelt)
	}
	w.known[s] = n
	return n
}

// across is from for each character that inst accepts.
func (w *leadWalk) across(inst *syntax.Inst, spelt string) int {
	n := 0
	if w.acceptsOther(inst) {
		n = w.from(leadState{pc: inst.Out})
	}
	for _, c := range w.alphabet {
		if !inst.MatchRune(c) && !inst.MatchRune(unicode.ToUpper(c)) {
			continue
		}
		next := spelt + string(c)
		if slices.ContainsFunc(w.keywords, func(k string) bool { return strings.HasSuffix(next, k) }) {
			continue
		}
		for !slices.ContainsFunc(w.keywords, func(k string) bool { return strings.HasPrefix(k, next) }) {
			next = next[1:]
		}
		n = max(n, w.from(leadState{inst.Out, next}))
	}
	return n
}

// acceptsOther reports whether inst accepts a character that is in no keyword.
func (w *leadWalk) acceptsOther(inst *syntax.Inst) bool {
	for c := range rune(utf8.RuneSelf) {
		if inst.MatchRune(c) && !slices.Contains(w.alphabet, unicode.ToLower(c)) {
			return true
		}
	}
	return false
}
