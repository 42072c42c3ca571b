package window

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxPrefilterStates bounds a prefilter's memory to about 2 MB. Past it, text is let through.
const maxPrefilterStates = 1000

// A prefilter rules out text in which no line can match. It is a lazily built DFA:
// one table lookup a byte, where package regexp would leave a search several
// times slower than git grep. It takes ^, $ and \b as always true, since they
// can hold beside a placeholder and not beside the secret that it replaced.
// It is not safe for concurrent use.
type prefilter struct {
	program *syntax.Prog
	prefix  []byte // that every match starts with
	start   *prefilterState
	states  map[string]*prefilterState
}

// A prefilterState is a set of instructions that wait for a rune. The nil state means "may match".
type prefilterState struct {
	ascii   [256]*prefilterState // nil where step has to be asked
	others  map[rune]*prefilterState
	waiting []uint32
}

func newPrefilter(p *pattern) *prefilter {
	past := *p.program // a leading ^ or \b would hide the prefix
	for past.Inst[past.Start].Op == syntax.InstEmptyWidth {
		past.Start = int(past.Inst[past.Start].Out)
	}
	prefix, _ := past.Prefix()
	s := &prefilter{program: p.program, prefix: []byte(prefix), states: map[string]*prefilterState{}}
	s.start = s.state(nil)
	return s
}

// mayMatch is false only if no part of any line of text, which is valid UTF-8, matches.
func (s *prefilter) mayMatch(text []byte) bool {
	at := s.start
	for i := 0; at != nil && i < len(text); {
		if at == s.start {
			if i += s.skippable(text[i:]); i == len(text) {
				break
			}
		}
		if next := at.ascii[text[i]]; next != nil {
			at = next
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		at = s.step(at, r)
		i += size
	}
	return at == nil
}

// skippable counts the leading bytes at which no match can start. That is most of
// them, and here no lookup has to wait for the one before.
func (s *prefilter) skippable(text []byte) int {
	if len(s.prefix) > 0 {
		before, _, _ := bytes.Cut(text, s.prefix)
		return len(before)
	}
	start := s.start
	for i, c := range text {
		if start.ascii[c] != start {
			return i
		}
	}
	return len(text)
}

func (s *prefilter) step(from *prefilterState, r rune) *prefilterState {
	if to := from.others[r]; to != nil {
		return to
	}
	var reached []uint32
	for _, pc := range from.waiting {
		inst := &s.program.Inst[pc]
		if r != '\n' && (inst.Op == syntax.InstRuneAny || inst.Op == syntax.InstRuneAnyNotNL || inst.MatchRune(r)) {
			reached = append(reached, inst.Out)
		}
	}
	to := s.state(reached)
	if r < utf8.RuneSelf {
		from.ascii[r] = to
	} else {
		from.others[r] = to
	}
	return to
}

// state follows instructions, and a fresh attempt at a match, until each needs a rune.
func (s *prefilter) state(todo []uint32) *prefilterState {
	todo = append(todo, uint32(s.program.Start))
	seen := make([]bool, len(s.program.Inst))
	var waiting []uint32
	for i := 0; i < len(todo); i++ {
		pc := todo[i]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &s.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop, syntax.InstEmptyWidth:
			todo = append(todo, inst.Out)
		default:
			waiting = append(waiting, pc)
		}
	}
	slices.Sort(waiting)
	var key []byte
	for _, pc := range waiting {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	if s.states[string(key)] == nil && len(s.states) < maxPrefilterStates {
		s.states[string(key)] = &prefilterState{waiting: waiting, others: map[rune]*prefilterState{}}
	}
	return s.states[string(key)]
}
