package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

var full = flag.Bool("full", false, "run the load and kill tests at full length")

func scaled(short, long int) int {
	if *full {
		return long
	}
	return short
}

// echo answers with the last question, so that a crossed answer shows.
func echo(r *standin.Request) standin.Reply {
	question, _, _ := bytes.Cut(r.Body[bytes.LastIndex(r.Body, []byte("number-")):], []byte("?"))
	return standin.Reply{Text: string(question)}
}

// inParallel shares the numbers 1 to total among workers.
func inParallel(workers, total int, do func(n int)) {
	var (
		next    atomic.Int64
		working sync.WaitGroup
	)
	for range workers {
		working.Go(func() {
			for n := int(next.Add(1)); n <= total; n = int(next.Add(1)) {
				do(n)
			}
		})
	}
	working.Wait()
}

func onBothEngines(t *testing.T, test func(t *testing.T, b *testbed.Bed, engine string)) {
	t.Parallel()
	for _, engine := range []string{"cli", "api"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			b.Setenv("GEMINI_ENGINE=" + engine)
			test(t, b, engine)
		})
	}
}

func TestLoadFromManyClients(t *testing.T) { onBothEngines(t, loadFromManyClients) }

func loadFromManyClients(t *testing.T, b *testbed.Bed, engine string) {
	total := scaled(130, 2000)
	b.Script(echo)
	s := b.HTTP("--project-root", ".")
	var rooms sync.Map
	inParallel(16, total, func(n int) {
		_, body := s.Post("/mcp/tools/consult_gemini", fmt.Sprintf(`{"query":"number-%d?","comparison_mode":false}`, n))
		wantIn(t, body, fmt.Sprintf(`"response":"number-%d"`, n), `"notes":[]`)
		for _, room := range workDirs(b) {
			rooms.Store(room, true)
		}
	})
	calls := b.Calls()
	b.Say("") // status may ask for the list of models
	_, body := s.Post("/mcp/tools/gemini_status", "{}")
	if got := testbed.Decode[status.Status](t, body).Statistics; got.Completed != total || calls != total {
		t.Errorf("%d API calls and %+v for %d consultations", calls, got, total)
	}
	if engine == "api" {
		return
	}
	processes := 0
	rooms.Range(func(_, _ any) bool { processes++; return true })
	if processes < 2 {
		t.Error("the CLI was never replaced")
	}
	testbed.Eventually(t, "one CLI and one room are left", func() bool {
		return len(b.CLIs()) == 1 && len(workDirs(b)) == 1
	})
}

func TestLoadPastTheQueueIsRefused(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_RATE_LIMIT=3600")
	c := b.Stdio()
	answered(t, c, `{"query":"First"}`)
	replies := make(chan testbed.Message, 65)
	for range cap(replies) {
		_, reply := c.Start("consult_gemini", `{"query":"Wait"}`)
		go func() {
			select {
			case m := <-reply:
				replies <- m
			case <-t.Context().Done():
			}
		}()
	}
	wantIn(t, string(c.Await(replies).Result), `"kind":"busy"`, "64")
	if statusOf(c); len(replies) > 0 || b.Calls() != 1 {
		t.Errorf("%d more were refused, and %d calls made", len(replies), b.Calls())
	}
}

func TestLoadOfColdStartsOnOneStore(t *testing.T) {
	t.Parallel()
	total := scaled(8, 40)
	b := testbed.New(t)
	b.Script(echo)
	inParallel(8, total, func(n int) {
		out := b.Run("", "ask", "--thread", "shared", "--comparison-mode=false", fmt.Sprintf("number-%d?", n))
		if out.Stdout != fmt.Sprintf("number-%d\n", n) || strings.Count(out.Stderr, "\n") != 1 {
			t.Errorf("question %d: %+v", n, out)
		}
	})
	if threads := statusOf(b.Stdio()).Threads; len(threads) != 1 || threads[0].Entries != total {
		t.Errorf("threads: %+v", threads)
	}
}

func TestKillsAtRandomMomentsLoseNothing(t *testing.T) { onBothEngines(t, killAtRandomMoments) }

func killAtRandomMoments(t *testing.T, b *testbed.Bed, engine string) {
	b.Script(echo)
	random := rand.New(rand.NewPCG(1, 2))
	c := b.Stdio()
	var acknowledged []string
	for round := range scaled(8, 200) {
		args := fmt.Sprintf(`{"query":"number-%d?","thread":"kept"}`, round)
		_, reply := c.Start("consult_gemini", args)
		// From the middle of a warm call to the end of a cold start.
		longest := map[string]time.Duration{"cli": time.Second, "api": 50 * time.Millisecond}[engine]
		time.Sleep(time.Duration(random.Int64N(int64(longest) >> random.IntN(9))))
		if random.IntN(2) == 0 {
			killCLIs(t, b)
			wantIn(t, string(c.Await(reply).Result), `"status":"success"`)
		} else {
			_ = c.Cmd.Process.Kill()
			c.Close()
			testbed.Eventually(t, "no CLI is left", func() bool { return len(b.CLIs()) == 0 })
			c = b.Stdio()
		}
		if random.IntN(2) == 0 {
			result := answered(t, c, args)
			wantNotIn(t, notes(result), "damaged", "stored")
			acknowledged = append(acknowledged, result.ConsultationID)
		}
	}
	acknowledged = append(acknowledged, answered(t, c, `{"query":"number-0?","thread":"kept"}`).ConsultationID)
	c.Close()
	wantIn(t, b.Run("", "history", "export").Stdout, acknowledged...)
	// A room whose builder was killed is swept only once it cannot still be building.
	testbed.Eventually(t, "nothing is left", func() bool {
		b.Run("", "history", "clear", "--all")
		return len(b.CLIs())+len(workDirs(b)) == 0
	})
}

// killCLIs waits for them to end. A question is tried twice, and a CLI that
// was still dying would use up the first try of the next one.
func killCLIs(t *testing.T, b *testbed.Bed) {
	for _, cli := range b.CLIs() {
		_ = syscall.Kill(cli.PID, syscall.SIGKILL)
		testbed.Eventually(t, "the server has seen the CLI end", func() bool {
			process, err := os.FindProcess(cli.PID)
			return err != nil || process.Signal(syscall.Signal(0)) != nil
		})
	}
}

func TestAHugeMessageIsRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	const size = 100 * consult.MaxText
	c := testbed.New(t).Stdio()
	resident := func() int {
		return testbed.Processes(t, func(p testbed.Process) bool { return p.PID == c.Cmd.Process.Pid })[0].Resident
	}
	before := resident()
	_, reply := c.Send("tools/call", `{"name":"consult_gemini","arguments":{"query":"`+strings.Repeat("x", size)+`"}}`)
	wantIn(t, testbed.JSON(c.Await(reply).Error), "8 MB")
	if grown := resident() - before; grown > size*3/4 {
		t.Errorf("%d bytes of input grew the server by %d", size, grown)
	}
}
