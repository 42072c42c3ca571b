// Package bench measures the built program beside other bridges and a minimal ACP
// client, all on the real Gemini CLI and an API that answers at once:
//
//	go test ./bench -run '^$' -bench . -timeout 30m
//
// It prints the tables of docs/performance.md. Run it on a quiet machine.
package bench

import (
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	answer     = "A short answer."
	agrees     = `{"agreement":"agree","confidence":"high","recommendation":"Go ahead."}`
	noFindings = `{"summary":"` + answer + `","findings":[]}`
	// pause separates two calls, as a person or an agent would.
	pause = 300 * time.Millisecond
)

type size struct {
	name  string
	bytes int
}

func sizes() []size { return []size{{"100 B", 100}, {"100 KB", 100_000}, {"1 MB", 1_000_000}} }

func newBed(b *testing.B) *testbed.Bed {
	bed := testbed.New(b)
	bed.Say(testbed.Opinion(answer, agrees))
	return bed
}

// question is n bytes of real code from Go's standard library, with no "@",
// which other bridges would take for a file.
func question(b *testing.B, n int) string {
	const opening = "Is there a race in this code?\n"
	text := []byte(opening)
	files, err := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", "go", "*", "*.go"))
	testbed.Must(b, err)
	for _, file := range files {
		if len(text) < n {
			data, err := os.ReadFile(file)
			testbed.Must(b, err)
			text = append(text, data...)
		}
	}
	return strings.ToValidUTF8(strings.ReplaceAll(string(text[:n]), "@", "a"), "?")
}

func timed(do func()) time.Duration {
	started := time.Now()
	do()
	return time.Since(started)
}

// median calls measure n times, with a pause before each.
func median(n int, measure func() time.Duration) time.Duration {
	var times []time.Duration
	for range n {
		time.Sleep(pause)
		times = append(times, measure())
	}
	return percentile(times, 50)
}

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)*p/100]
}

func ms(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

func mb(bytes int) string { return fmt.Sprintf("%.0f MB", float64(bytes)/(1<<20)) }

// memory returns the resident bytes of a process, and of its descendants.
func memory(b *testing.B, pid int) (own, descendants int) {
	all := testbed.Processes(b, func(testbed.Process) bool { return true })
	for parents := []int{pid}; len(parents) > 0; parents = parents[1:] {
		for _, p := range all {
			if p.PID == pid {
				own = p.Resident
			} else if p.Parent == parents[0] {
				parents, descendants = append(parents, p.PID), descendants+p.Resident
			}
		}
	}
	return own, descendants
}

// private returns the resident bytes of a process that no file backs. Only Linux tells.
func private(b *testing.B, pid int) (bytes int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	testbed.Must(b, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(rest, &bytes)
	testbed.Must(b, err)
	return bytes << 10
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func table(headings ...string) {
	fmt.Println()
	row(headings...)
	fmt.Println(strings.Repeat("|---", len(headings)) + "|")
}
