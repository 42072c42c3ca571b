package testbed

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A Process is a line of ps.
type Process struct {
	PID, Parent int
	Resident    int // bytes
	Command     string
}

// Processes lists the live processes that match.
func Processes(t testing.TB, match func(Process) bool) []Process {
	t.Helper()
	output, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,rss=,stat=,args=").Output()
	Must(t, err)
	var found []Process
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		if len(fields) < 5 || strings.HasPrefix(fields[3], "Z") {
			continue
		}
		number := func(i int) int {
			n, _ := strconv.Atoi(fields[i])
			return n
		}
		if p := (Process{number(0), number(1), number(2) << 10, strings.Join(fields[4:], " ")}); match(p) {
			found = append(found, p)
		}
	}
	return found
}

// CLIs lists the Gemini CLI processes whose rooms are in this bed, whoever their parent is now.
func (b *Bed) CLIs() []Process {
	b.T.Helper()
	return Processes(b.T, func(p Process) bool {
		return strings.Contains(p.Command, "--acp") && strings.Contains(p.Command, b.Temp+string(filepath.Separator))
	})
}

// Kill sends SIGKILL to a process that the test caused to start.
func Kill(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill() // it may have ended
	}
}

// Rooms lists the CLI's private folders in this bed.
func (b *Bed) Rooms() []string {
	rooms, _ := filepath.Glob(filepath.Join(b.Temp, "gemini-consult-room-*")) // the pattern is well formed
	return rooms
}

// FilesHolding lists the files in the bed's home, state and temporary folders that hold text.
func (b *Bed) FilesHolding(text string) []string {
	var found []string
	for _, dir := range []string{b.Home, b.State, b.Temp} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				found = append(found, path)
			}
			return nil
		})
	}
	return found
}
