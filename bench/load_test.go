package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	clients       = 16
	consultations = 2000
)

// drive has every client ask as fast as it can, and prints the row. sample is called every 50 answers.
func drive(b *testing.B, name string, ask func(question string) string, sample func(done int)) {
	var (
		next, done atomic.Int64
		working    sync.WaitGroup
		times      = make([]time.Duration, consultations)
		short      = question(b, 100)
	)
	total := timed(func() {
		for range clients {
			working.Go(func() {
				for n := next.Add(1); n <= consultations; n = next.Add(1) {
					times[n-1] = timed(func() { check(b, subject{name: name}, ask(fresh(short))) })
					if done := int(done.Add(1)); done%50 == 0 {
						sample(done)
					}
				}
			})
		}
		working.Wait()
	})
	row(name, fmt.Sprintf("%.1f", consultations/total.Seconds()), ms(percentile(times, 50)), ms(percentile(times, 99)))
}

// BenchmarkLoad measures throughput across replacements of the CLI, and what grows meanwhile.
func BenchmarkLoad(b *testing.B) {
	table("", "Answers a second", "Median", "p99")
	var growth [][]string
	for _, engine := range engines() {
		growth = append(growth, driveServer(b, engine)...)
	}
	pool := &acpPool{start: prepareACP(b, newBed(b))}
	pool.current = pool.fresh()
	drive(b, "minimal client", pool.ask, func(int) {})
	pool.replacing.Wait()

	table("Engine", "Answers so far", "Own memory", "CLIs' memory, peak", "Descriptors, peak", "Disk")
	for _, cells := range growth {
		row(cells...)
	}
}

// driveServer returns a row of what the server holds for every 500 answers.
func driveServer(b *testing.B, engine string) (growth [][]string) {
	bed := newBed(b)
	bed.Setenv("GEMINI_ENGINE=" + engine)
	s := bed.HTTP("--project-root", ".")
	defer s.Stop()
	var (
		mu                    sync.Mutex
		children, descriptors int // their peaks
	)
	drive(b, "gemini-consult, REST, `"+engine+"`", func(question string) string {
		_, body := s.Post(rest(question))
		return body
	}, func(done int) {
		own, cli := memory(b, s.Cmd.Process.Pid)
		mu.Lock()
		defer mu.Unlock()
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Cmd.Process.Pid)) // Linux only
		children, descriptors = max(children, cli), max(descriptors, len(open))
		if done%500 == 0 {
			growth = append(growth, []string{
				engine, fmt.Sprint(done), mb(own), mb(children), fmt.Sprint(descriptors),
				mb(diskUse(bed.State) + diskUse(bed.Temp)),
			})
			children, descriptors = 0, 0
		}
	})
	return growth
}

func diskUse(dir string) (bytes int) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			bytes += int(info.Size())
		}
		return nil
	})
	return bytes
}

// An acpPool is the minimal client under load: it opens sessions in turn, and
// starts the next process in the background after 40 of them.
type acpPool struct {
	start     func() acpClient
	mu        sync.Mutex
	current   *pooled
	replacing sync.WaitGroup
}

type pooled struct {
	acpClient
	sessions int
	prompts  sync.WaitGroup
}

func (p *acpPool) fresh() *pooled {
	next := &pooled{acpClient: p.start()}
	next.newSession()
	return next
}

func (p *acpPool) ask(question string) string {
	p.mu.Lock()
	c := p.current
	session := c.newSession()
	c.prompts.Add(1)
	defer c.prompts.Done()
	c.sessions++
	if c.sessions == 40 {
		p.replacing.Go(func() {
			next := p.fresh()
			p.mu.Lock()
			p.current = next
			p.mu.Unlock()
			c.prompts.Wait()
			c.stop()
		})
	}
	p.mu.Unlock()
	return c.prompt(session, testbed.JSON(question))
}

// BenchmarkColdStarts looks for stalls among 40 one-shot commands, four at a time.
func BenchmarkColdStarts(b *testing.B) {
	bed, times := newBed(b), make([]time.Duration, 40)
	testbed.Binary(b)
	var working sync.WaitGroup
	for worker := range 4 {
		working.Go(func() {
			for n := worker; n < len(times); n += 4 {
				times[n] = timed(func() { check(b, subject{name: "ask"}, bed.Run("", "ask", "Ready?").Stdout) })
			}
		})
	}
	working.Wait()
	table("", "Median", "Slowest")
	row("40 cold starts, four at a time", ms(percentile(times, 50)), ms(percentile(times, 99)))
}
