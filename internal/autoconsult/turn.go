package autoconsult

import "slices"

// turnsJudged is how many prompts a complaint counts for, its own included.
const turnsJudged = 4

// A Turn is one of the user's prompts, and what Claude has done about it so far.
// The zero value stands for a transcript that cannot be read.
type Turn struct {
	id        string
	promptID  string // the latest that Claude Code has used: a task that wakes Claude gets its own
	line      int
	prompt    string
	complaint bool
	dir       string // where Claude worked last

	reply      string // Claude's last text
	edits      []call
	failures   []call // the last commands that failed
	usedGemini bool   // Claude has called one of our tools

	previous *Turn
	earlier  []Turn // oldest first; set only by snapshot
}

// A call is Claude's use of a tool on a file or a command.
type call struct{ id, target, output string }

// snapshot copies the turn and those before it, so that the transcript can be read on meanwhile.
func (t *Turn) snapshot() Turn {
	if t == nil {
		return Turn{}
	}
	copied := *t
	for p := t.previous; p != nil && len(copied.earlier) < turnsJudged; p = p.previous {
		copied.earlier = slices.Insert(copied.earlier, 0, *p)
	}
	return copied
}

// last returns up to n turns, oldest first, which end with this one.
func (t Turn) last(n int) []Turn {
	return append(slices.Clone(t.earlier[max(0, len(t.earlier)-n+1):]), t)
}

func (t Turn) complaints() (n int) {
	for _, turn := range t.last(turnsJudged) {
		if turn.complaint {
			n++
		}
	}
	return n
}
