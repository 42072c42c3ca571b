package redact

// An automaton finds many lower-case keywords in one pass, ignoring ASCII case
// (Aho-Corasick, with failure links folded into a dense table).
type automaton struct {
	column [256]uint8 // 0 for a byte that is in no keyword
	next   []uint16   // at state*columns + column; has the bit accepting where a keyword ends
	ends   [][]hit    // by state
}

const (
	columns   = 64
	accepting = 1 << 15
)

// A hit is a keyword's length and the index of its rule.
type hit struct{ rule, length int }

func newAutomaton(rules []*rule) *automaton {
	size := 1
	for _, r := range rules {
		for _, keyword := range r.Keywords {
			size += len(keyword)
		}
	}
	a := &automaton{next: make([]uint16, size*columns), ends: make([][]hit, 1, size)}
	used := uint8(0)
	for index, r := range rules {
		for _, keyword := range r.Keywords {
			state := 0
			for _, c := range []byte(keyword) {
				if a.column[c] == 0 {
					used++
					a.column[c] = used
				}
				edge := &a.row(state)[a.column[c]]
				if *edge == 0 {
					*edge = uint16(len(a.ends))
					a.ends = append(a.ends, nil)
				}
				state = int(*edge)
			}
			a.ends[state] = append(a.ends[state], hit{index, len(keyword)})
		}
	}
	copy(a.column['A':'Z'+1], a.column['a':])
	a.link()
	return a
}

func (a *automaton) row(state int) []uint16 { return a.next[state*columns:][:columns] }

// link turns the trie into a complete table, breadth first: a missing edge
// leads where that of the state's longest proper suffix does.
func (a *automaton) link() {
	suffix := make([]int, len(a.ends))
	queue := make([]int, 1, len(a.ends))
	for i := 0; i < len(queue); i++ {
		state := queue[i]
		row, fallback := a.row(state), a.row(suffix[state])
		for column, child := range row {
			if child == 0 {
				row[column] = fallback[column]
				continue
			}
			if state != 0 {
				suffix[child] = int(fallback[column] &^ accepting)
			}
			if a.ends[child] = append(a.ends[child], a.ends[suffix[child]]...); len(a.ends[child]) > 0 {
				row[column] |= accepting
			}
			queue = append(queue, int(child))
		}
	}
}

// each calls visit for every keyword in text, ordered by where they end.
func (a *automaton) each(text string, visit func(rule int, keyword span)) {
	next, state := a.next, 0
	for i := range len(text) {
		state = int(next[state*columns+int(a.column[text[i]])])
		if state >= accepting {
			state -= accepting
			for _, h := range a.ends[state] {
				visit(h.rule, span{i + 1 - h.length, i + 1})
			}
		}
	}
}
