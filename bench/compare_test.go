package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const starts = 5

// BenchmarkStart measures what a user meets first.
func BenchmarkStart(b *testing.B) {
	table("", "Start-up", "Start-up and first answer", "Memory before a call", "Memory after: own + children", "Request", "API calls")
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
			startUp, before = ms(percentile(startUps, 50)), mb(own)
		}
		calls := bed.Calls()
		r.ask(short)
		if time.Sleep(pause); r.pid != 0 {
			own, children := memory(b, r.pid)
			after = mb(own) + " + " + mb(children)
		}
		r.stop()
		row(s.name, startUp, ms(percentile(firsts, 50)), before, after, fmt.Sprintf("%.1f KB", float64(len(bed.Last().Body))/1000), fmt.Sprint(bed.Calls()-calls))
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

// BenchmarkQuietHook measures a turn of Claude's that needs no second opinion.
func BenchmarkQuietHook(b *testing.B) {
	table("Claude's reply", "Through the tool", "Through `hook`")
	bed := newBed(b)
	c := bed.Stdio("--claude-hook")
	for _, size := range sizes() {
		const sentence = "Renamed the helper and moved its `init` test beside it.\n\n"
		reply := testbed.JSON(strings.Repeat(sentence, size.bytes/len(sentence)+1))
		call := `{"name":"on_claude_stop","arguments":{"message":` + reply + `,"stop_hook_active":"false","session_id":"s"}}`
		event := `{"hook_event_name":"Stop","last_assistant_message":` + reply + `,"session_id":"s"}`
		row(size.name,
			ms(median(9, func() time.Duration { return timed(func() { c.Request("tools/call", call) }) })),
			ms(median(9, func() time.Duration { return timed(func() { bed.Run(event, "hook") }) })))
	}
	if bed.Calls() > 0 {
		b.Error("a quiet turn consulted Gemini")
	}
}

// BenchmarkReview measures the review of uncommitted code.
func BenchmarkReview(b *testing.B) {
	table("Changed code", "stdio", "REST", "`review`, with the CLI's start")
	for _, size := range sizes() {
		bed := newBed(b)
		bed.Say(testbed.Opinion("", `{"summary":"`+answer+`","findings":[]}`))
		bed.Git("init")
		bed.Git("commit", "--allow-empty", "-m", "Start")
		for i, text := 0, question(b, size.bytes); text != ""; i++ {
			n := min(len(text), 20_000)
			bed.Write(fmt.Sprintf("file%d.go", i), strings.ToValidUTF8(strings.ReplaceAll(text[:n], "generated", "made"), ""))
			text = text[n:]
		}
		c, server := bed.Stdio(), bed.HTTP("--project-root", ".")
		cells := []string{size.name}
		for _, review := range []func() string{
			func() string { return string(c.Call("review_changes", "{}").StructuredContent) },
			func() string { _, body := server.Post("review_changes", "{}"); return body },
			func() string { return bed.Run("", "review").Stdout },
		} {
			review()
			cells = append(cells, ms(median(starts, func() time.Duration {
				return timed(func() { check(b, subject{name: "review"}, review()) })
			})))
		}
		row(cells...)
		c.Close()
		server.Stop()
	}
}
