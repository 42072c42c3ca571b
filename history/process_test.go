package history

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	stateVariable = "HISTORY_TEST_STATE"
	rounds        = 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(stateVariable); dir != "" {
		child(New(dir, "/project"), os.Args[1], os.Args[2])
		return
	}
	m.Run()
}

// child is another process on the store. It starts when its stdin closes.
func child(s *Store, job, name string) {
	ctx := context.Background()
	fmt.Println("ready")
	must(io.ReadAll(os.Stdin))
	if job == "endless" {
		for i := 0; ; i++ {
			put(s, saying(design, fmt.Sprint(name, "-", i), strings.Repeat("x", 50_000)))
			fmt.Println("stored")
		}
	}
	refusal := must(s.ClaimAuto(ctx, noon, Budget{PerHour: 3}))
	fmt.Printf("once=%v auto=%v ", must(s.Once(ctx, "key", noon, 0)), refusal == "")
	var wg sync.WaitGroup
	for i := range rounds {
		wg.Go(func() {
			id := fmt.Sprint(name, "-", i)
			put(s, entry(design, id))
			must(s.Recall(ctx, design, id, 3))
		})
	}
	wg.Wait()
	must(s.Search(ctx, Filter{}, "answer"))
	must(s.Clear(ctx, window))
	fmt.Println(s.Notices())
	check(s.Close())
}

type process struct {
	*exec.Cmd
	gate io.Closer
	out  *bufio.Reader
}

func spawn(t *testing.T, dir, job string, name int) process {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), job, fmt.Sprint(name))
	cmd.Env = append(os.Environ(), stateVariable+"="+dir, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	p := process{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	must(p.out.ReadString('\n'))
	return p
}

func TestEightProcessesRaceToOpen(t *testing.T) {
	for name, setAside := range map[string]int{"a new store": 0, "a damaged store": 1} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := openIn(t, dir)
			if setAside > 0 {
				check(os.MkdirAll(filepath.Dir(s.Path()), 0o700))
				check(os.WriteFile(s.Path(), []byte(strings.Repeat("junk", 2000)), 0o600))
			}
			var all []process
			for i := range 8 {
				all = append(all, spawn(t, dir, "race", i))
			}
			for _, p := range all {
				check(p.gate.Close())
			}
			var said string
			for _, p := range all {
				said += string(must(io.ReadAll(p.out)))
				check(p.Wait())
			}
			for text, want := range map[string]int{"once=true": 1, "auto=true": 3, "set aside": setAside} {
				equal(t, text, strings.Count(said, text), want)
			}
			equal(t, "entries", count(s, design), 8*rounds)
			equal(t, "total", must(s.Stats(t.Context())).Total, 8*rounds)
		})
	}
}

func TestKilledWriterLeavesTheStoreWhole(t *testing.T) {
	dir := t.TempDir()
	confirmed := 0
	for i := range 6 {
		p := spawn(t, dir, "endless", i)
		check(p.gate.Close())
		for range i {
			must(p.out.ReadString('\n'))
			confirmed++
		}
		time.Sleep(time.Duration(i) * 300 * time.Microsecond)
		check(p.Process.Kill())
		_ = p.Wait()
	}
	s := openIn(t, dir)
	size := count(s, design)
	if size < confirmed {
		t.Errorf("%d entries, but %d were confirmed", size, confirmed)
	}
	equal(t, "total", must(s.Stats(t.Context())).Total, size)
	equal(t, "integrity", must(read(t.Context(), s, func(c *conn) string {
		return value[string](c, "PRAGMA integrity_check")
	})), "ok")
	equal(t, "notices", s.Notices(), nil)
}
