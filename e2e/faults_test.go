//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestFaultsOfTheAPI(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_TIMEOUT=200")
	c := b.Stdio()
	for _, tt := range []struct {
		kind  fault.Kind
		reply standin.Reply
		calls int
	}{
		{"empty_response", standin.Reply{Finish: "SAFETY"}, 1},
		{"empty_response", standin.Reply{Thought: "**Hm**\nOnly a thought."}, 4},
		{"unknown_model", standin.Fail(404, "NOT_FOUND", "models/x is not found for API version v1beta"), 1},
		{"rejected", standin.Fail(400, "FAILED_PRECONDITION", "User location is not supported for the API use."), 1},
		{"too_large", standin.Fail(400, "INVALID_ARGUMENT",
			"The input token count exceeds the maximum number of tokens allowed"), 1},
		{"network", standin.Reply{Text: "Half an ans", Cut: true}, 3},
		{"bad_credential", standin.Fail(403, "PERMISSION_DENIED", "Your API key was reported as leaked."), 1},
		{"rate_limited", throttle(250 * time.Second), 1},
		{"rate_limited", standin.Reply{Text: "Too soon."}, 0},
	} {
		b.Replies(tt.reply)
		result := refused(t, c, `{"query":"DOOMED"}`, tt.kind)
		if n := len(b.Requests()); n != tt.calls || result.Usage.APICalls != n {
			t.Errorf("%s: %d calls, counted as %d; want %d", tt.kind, n, result.Usage.APICalls, tt.calls)
		}
		if tt.kind == "rate_limited" && result.Error.RetryAfter < 200 {
			t.Errorf("retry_after is %v", result.Error.RetryAfter)
		}
	}
	answered(t, c, `{"query":"q","model":"pro"}`)
	wantNotIn(t, b.Last().Text(), "DOOMED")
	if s := statusOf(c); s.Statistics.Errors["empty_response"] != 2 || len(s.QuotaPauses) > 0 || len(b.CLIs()) != 1 {
		t.Errorf("status: %+v", s)
	}
}

func TestASpentQuotaPausesTheModel(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_MODEL=gemini-2.5-pro")
	b.Script(func(r *standin.Request) standin.Reply {
		if r.Model == "gemini-2.5-flash" {
			return standin.Reply{Text: "From the fallback."}
		}
		return standin.DailyQuota()
	})
	s := b.HTTP()
	code, body := s.Post("/mcp/tools/consult_gemini", `{"query":"q"}`)
	if code != http.StatusTooManyRequests || !strings.Contains(body, `"retry_after":900`) {
		t.Errorf("%d %s", code, body)
	}

	b.Setenv("GEMINI_FALLBACK_MODEL=gemini-2.5-flash",
		"GEMINI_ALLOWED_MODELS=gemini-2.5-pro,flash-lite,gemini-3.1-flash-lite")
	c := b.Stdio()
	wantIn(t, notes(refused(t, c, `{"query":"q"}`, "quota_exhausted")), "not in allowed_models")
	refused(t, c, `{"query":"q","model":"gemini-2.5-flash"}`, "model_not_allowed")
	if len(b.Requests()) != 1 || len(statusOf(c).QuotaPauses) != 1 {
		t.Errorf("%d calls; another process should keep away too", len(b.Requests()))
	}
	// Left to itself, the CLI moves from flash-lite to dearer models in silence.
	refused(t, c, `{"query":"q","model":"flash-lite"}`, "quota_exhausted")
	refused(t, c, `{"query":"q","model":"gemini-3.1-flash-lite"}`, "quota_exhausted")
	for _, request := range b.Requests()[1:] {
		wantIn(t, request.Model, "flash-lite")
	}

	b.Setenv("GEMINI_ALLOWED_MODELS")
	result := answered(t, b.Stdio(), `{"query":"q"}`)
	if result.Model != "gemini-2.5-flash" || result.Response != "From the fallback." {
		t.Errorf("got %+v", result)
	}
	wantIn(t, notes(result), "fallback model gemini-2.5-flash")

	b.Setenv("GEMINI_API_KEY=another-key-with-its-own-quota")
	if pauses := statusOf(b.Stdio()).QuotaPauses; len(pauses) > 0 {
		t.Errorf("another key is paused too: %v", pauses)
	}
}

func TestTheDeadlineIsOurs(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_TIMEOUT=2", "GEMINI_PREWARM=true")
	b.Replies(standin.Reply{Delay: time.Hour})
	c := b.Stdio()
	refused(t, c, `{"query":"q"}`, "timeout")
	b.Say("In time.")
	succeeds := func() bool { return ask(c, `{"query":"q"}`).Status == "success" }
	testbed.Eventually(t, "a call succeeds", succeeds)

	// A CLI that is stuck does not even read the prompt.
	stuck := b.CLIs()[0].PID
	process, err := os.FindProcess(stuck)
	testbed.Must(t, err)
	testbed.Must(t, process.Signal(syscall.SIGSTOP))
	refused(t, c, `{"query":"`+strings.Repeat("long ", 100_000)+`"}`, "timeout")
	testbed.Eventually(t, "a new CLI answers", succeeds)
	if statusOf(c).Statistics.Timeouts < 2 {
		t.Error("timeouts are not counted")
	}
}

func TestACrashedCLIIsReplaced(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Replies(standin.Reply{Delay: time.Hour}, standin.Reply{Text: "Second life."})
	c := b.Stdio()
	_, reply := c.Start("consult_gemini", `{"query":"q"}`)
	testbed.Eventually(t, "the call arrives", func() bool { return len(b.Requests()) == 1 })
	_ = syscall.Kill(b.CLIs()[0].PID, syscall.SIGKILL)
	wantIn(t, string(c.Await(reply).Result), "Second life.")

	// A cleaner of temporary files takes the policy with it.
	testbed.Eventually(t, "the room is removed", func() bool {
		return len(workDirs(b)) == 1 && os.RemoveAll(workDirs(b)[0]) == nil
	})
	for range 2 {
		answered(t, c, `{"query":"q"}`)
		wantNotIn(t, strings.Join(b.Last().Tools(), " "), "shell", "write")
	}
}

func TestTheCLIDiesWithTheProgram(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		signal  os.Signal
		wrapped bool
	}{
		"interrupted": {os.Interrupt, false}, "hung up": {syscall.SIGHUP, false},
		"killed": {os.Kill, false}, "killed behind a wrapper": {os.Kill, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			if tt.wrapped {
				b.Setenv("GEMINI_CLI_COMMAND=" + b.Write(filepath.Join(b.Home, "wrapper"),
					"#!/bin/sh\ngemini \"$@\"\nexit\n"))
			}
			b.Replies(standin.Reply{Delay: time.Hour})
			c := b.Stdio()
			c.Start("consult_gemini", `{"query":"LAST-WORDS"}`)
			testbed.Eventually(t, "the call arrives", func() bool { return len(b.Requests()) == 1 })
			testbed.Must(t, c.Cmd.Process.Signal(tt.signal))
			testbed.Eventually(t, "no CLI is left", func() bool { return len(b.CLIs()) == 0 })
			c.Close()
			if tt.signal == os.Kill {
				b.Run("", "history", "clear", "--all")
			}
			if rooms := workDirs(b); len(rooms) > 0 {
				t.Errorf("left: %q", rooms)
			}
		})
	}
}

func TestCtrlCEndsACommandAsItWouldAnyOther(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Replies(standin.Reply{Delay: time.Hour})
	cmd := b.Command("ask", "q")
	testbed.Must(t, cmd.Start())
	testbed.Eventually(t, "the call arrives", func() bool { return b.Calls() == 1 })
	testbed.Must(t, cmd.Process.Signal(os.Interrupt))
	// In the background of a script SIGINT is ignored, and then only the code can say it.
	err := cmd.Wait()
	if !slices.Contains([]string{"signal: interrupt", "exit status 130"}, fmt.Sprint(err)) || len(workDirs(b)) > 0 {
		t.Errorf("it ended with %v and left %q", err, workDirs(b))
	}
}

func TestABrokenStoreStillGivesTheAnswer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_RATE_LIMIT=0.01")
	b.Run("", "history", "list")
	stores, _ := filepath.Glob(filepath.Join(b.State, "*", "*.db"))
	if len(stores) != 1 {
		t.Fatalf("stores: %q", stores)
	}
	b.Write(stores[0], strings.Repeat("DAMAGED ", 1000))
	c := b.Stdio()
	result := answered(t, c, `{"query":"q"}`)
	wantIn(t, notes(result), "damaged")
	if len(filesHolding(b, "DAMAGED ")) != 1 {
		t.Error("the damaged store should be set aside")
	}

	// Permissions do not stop root, but a file in the folder's place stops anyone.
	b.Setenv("GEMINI_STATE_DIR=" + filepath.Join(b.Write("file", ""), "state"))
	out := b.Run("", "ask", "--thread", "t", "q")
	wantIn(t, out.Stdout, "The stand-in agrees.")
	wantIn(t, out.Stderr, "could not be stored")
}

func TestThoseInTheQueueRespectAQuotaPause(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_RATE_LIMIT=3")
	b.Replies(standin.DailyQuota())
	c := b.Stdio()
	_, first := c.Start("consult_gemini", `{"query":"q"}`)
	refused(t, c, `{"query":"q"}`, "quota_exhausted")
	if c.Await(first); b.Calls() != 1 {
		t.Errorf("%d calls", b.Calls())
	}
}
