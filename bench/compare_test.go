package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const starts = 7

// BenchmarkStart measures what a user meets first.
func BenchmarkStart(b *testing.B) {
	table("", "Start-up", "Start-up and first answer", "Idle memory: private, all", "Memory after: own + children",
		"Request", "API calls")
	for _, s := range subjects() {
		bed := newBed(b)
		start, short := s.prepare(b, bed), question(b, 100)
		var startUps, firsts []time.Duration
		for range starts {
			time.Sleep(pause)
			var r running
			startUp := timed(func() { r = start() })
			first, reply := r.ask(short)
			check(b, s, reply)
			r.stop()
			startUps, firsts = append(startUps, startUp), append(firsts, startUp+first)
		}

		bed = newBed(b)
		r := s.prepare(b, bed)()
		startUp, before, after := "", "", ""
		time.Sleep(pause)
		if r.pid != 0 {
			own, _ := memory(b, r.pid)
			startUp, before = ms(percentile(startUps, 50)), mb(private(b, r.pid))+", "+mb(own)
		}
		calls := bed.Calls()
		r.ask(short)
		time.Sleep(pause)
		if r.pid != 0 {
			own, children := memory(b, r.pid)
			after = mb(own) + " + " + mb(children)
		}
		r.stop()
		row(s.name, startUp, ms(percentile(firsts, 50)), before, after,
			fmt.Sprintf("%.1f KB", float64(len(bed.Last().Body))/1000), fmt.Sprint(bed.Calls()-calls))
	}
}

// BenchmarkWarm measures a consultation once the subject has answered before.
func BenchmarkWarm(b *testing.B) {
	headings := []string{""}
	for _, size := range sizes() {
		headings = append(headings, size.name)
	}
	table(headings...)
	for _, s := range subjects() {
		cells, calls := []string{s.name}, starts
		if s.resident {
			calls = 21
		}
		for _, size := range sizes() {
			bed, text := newBed(b), question(b, size.bytes)
			r := s.prepare(b, bed)()
			if _, reply := r.ask(text); !strings.Contains(reply, answer) || len(bed.Last().Body) < size.bytes {
				cells = append(cells, "fails")
			} else {
				cells = append(cells, ms(median(calls, func() time.Duration {
					took, reply := r.ask(fresh(text))
					check(b, s, reply)
					return took
				})))
			}
			r.stop()
		}
		row(cells...)
	}
}

// fresh makes a question unlike any before, since a bridge may keep its answers.
func fresh(question string) string {
	mark := fmt.Sprint(" ", time.Now().UnixNano())
	return strings.ToValidUTF8(question[:len(question)-len(mark)], "?") + mark
}

func check(b *testing.B, s subject, reply string) {
	b.Helper()
	if !strings.Contains(reply, answer) {
		b.Fatalf("%s gave %.500s", s.name, reply)
	}
}

// BenchmarkReview measures the review of uncommitted code.
func BenchmarkReview(b *testing.B) {
	table("Changed code", "Engine", "stdio", "REST", "`review`")
	for _, size := range sizes() {
		for _, engine := range engines() {
			bed := newBed(b)
			bed.Setenv("GEMINI_ENGINE=" + engine)
			bed.Say(testbed.Opinion("", noFindings))
			files := 1 + size.bytes/20_000
			writeChange(b, bed, files, size.bytes/files)
			c, server := bed.Stdio(), bed.HTTP("--project-root", ".")
			cells := []string{size.name, engine}
			for _, review := range []func() string{
				func() string { return string(c.Call("review_changes", `{"full":true}`).StructuredContent) },
				func() string {
					_, body := server.Post("/mcp/tools/review_changes", `{"full":true}`)
					return body
				},
				func() string { return bed.Run("", "review", "--full").Stdout },
			} {
				review()
				cells = append(cells, ms(median(5, func() time.Duration {
					return timed(func() { check(b, subject{name: "review"}, review()) })
				})))
			}
			row(cells...)
			c.Close()
			server.Stop()
		}
	}
}
