package testbed

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// A Process is a line of ps.
type Process struct {
	PID, Parent int
	Resident    int    // bytes
	Line        string // ends in the command line
}

// Processes lists the live processes that match.
func Processes(t testing.TB, match func(Process) bool) []Process {
	t.Helper()
	output, err := run("", nil, "ps", "-A", "-ww", "-o", "pid=,ppid=,rss=,stat=,args=")
	Must(t, err)
	var found []Process
	for line := range strings.Lines(output) {
		p := Process{Line: line}
		var state string
		_, err := fmt.Sscan(line, &p.PID, &p.Parent, &p.Resident, &state)
		p.Resident <<= 10 // ps counts kilobytes
		if err == nil && state[0] != 'Z' && match(p) {
			found = append(found, p)
		}
	}
	return found
}

// CLIs lists the Gemini CLI processes whose private folders are in this bed, including orphaned ones.
func (b *Bed) CLIs() []Process {
	b.T.Helper()
	return Processes(b.T, func(p Process) bool {
		return strings.Contains(p.Line, "--acp") && strings.Contains(p.Line, b.Temp+string(filepath.Separator))
	})
}
