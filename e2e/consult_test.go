package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// githubToken has the form of a real one.
const githubToken = "ghp_" + "x7Kq2LmN9pRs4TuV6wYz1AbC3dEf5GhJ8kLm"

func statusOf(c *testbed.Client) status.Status {
	return testbed.Call[status.Status](c, "gemini_status", "{}")
}

func cleared(c *testbed.Client, args string) int {
	return testbed.Call[struct {
		Entries int `json:"cleared_entries"`
	}](c, "clear_gemini_history", args).Entries
}

func TestConsultation(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Say(testbed.Opinion("Use a queue.", `{"agreement":"Partial","confidence":"high","agreed":["a"],"disputed":["b"],
		"alternatives":["c"],"recommendation":"Queue, then cache."}`))
	c := testbed.Connect(t, b.Command())
	greeting := c.Request("initialize", `{"protocolVersion":"2025-06-18","clientInfo":{"name":"test","version":"1"}}`)
	wantIn(t, string(greeting.Result), "consult_gemini")
	if status := statusOf(c); status.Status != "ready" || len(b.CLIs()) > 0 || len(b.Requests()) > 0 {
		t.Errorf("status is %+v; it should leave no CLI running and make no call", status)
	}

	result := answered(t, c, `{"query":"Queue or cache?","position":"A cache."}`)
	want := `{"agreement":"partial","confidence":"high","agreed":["a"],"disputed":["b"],` +
		`"alternatives":["c"],"recommendation":"Queue, then cache.","evidence":[]}`
	got := testbed.JSON(result.Synthesis)
	if got != want || result.Response != "Use a queue." || len(result.Notes) > 0 {
		t.Errorf("got %s in %+v", got, result)
	}
	request := b.Last()
	if len(b.Requests()) != 1 || len(request.Body) > 6000 || request.Key != testbed.Key {
		t.Errorf("%d calls, the last of %d bytes; want one of at most 6 KB, with the key", len(b.Requests()),
			len(request.Body))
	}
	if result.Model != request.Model || result.Usage.InputTokens == 0 || result.ExecutionTime <= 0 {
		t.Errorf("%+v does not describe the call to %s", result, request.Model)
	}

	if result = answered(t, c, `{"query":"And without a position?"}`); result.Synthesis.Agreement != "unknown" {
		t.Errorf("agreement with nothing is %q", result.Synthesis.Agreement)
	}
	wantIn(t, b.Last().Text(), "Queue or cache?", "Use a queue.", "Recommendation: Queue, then cache.")
	wantIn(t, b.Run("", "history", "search", "then", "cache").Stdout, result.ConsultationID)

	status := statusOf(c)
	if s := status.Statistics; s.Total != 2 || s.Completed != 2 || s.HistorySize != 2 || s.Last == nil ||
		s.AverageTime <= 0 {
		t.Errorf("statistics: %+v", s)
	}
	if !status.CLI.Running || status.CLI.Version == "" || status.Credential.Kind != "api_key" ||
		len(status.Models) < 4 || status.AutoConsultWired {
		t.Errorf("status: %+v", status)
	}
	wantNotIn(t, testbed.JSON(status), testbed.Key)

	if n := cleared(c, "{}"); n != 2 {
		t.Errorf("cleared %d entries", n)
	}
	if files := filesHolding(b, "Queue or cache?"); len(files) > 0 {
		t.Errorf("clearing left the question in %q", files)
	}
	answered(t, c, `{"query":"A fresh start"}`)
	wantNotIn(t, b.Last().Text(), "Queue or cache?")
	if clis := b.CLIs(); len(clis) != 1 {
		t.Errorf("want one resident CLI, got %v", clis)
	}
	c.Close()
	if len(b.CLIs())+len(workDirs(b)) > 0 {
		t.Errorf("left behind: %v %v", b.CLIs(), workDirs(b))
	}
}

func TestTextArrivesAndReturnsUnchanged(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_INCLUDE_HISTORY=false")
	b.Write("node.txt", "NEVER-ATTACHED")
	c := b.Stdio()
	for _, query := range []string{
		"/init then actions/x@v7, @types/node, @node.txt and\n@@ -1 +1 @@\r\n\tend ",
		"$HOME `id` $(id) %PATH% \"quoted\" \\n <b>&amp; é 日本 😀",
		strings.Repeat("Some ordinary filler. ", 7000) + "MARKER-AT-THE-END",
	} {
		answered(t, c, `{"query":`+testbed.JSON(query)+`}`)
		wantIn(t, b.Last().Text(), query)
		wantNotIn(t, b.Last().Text(), "NEVER-ATTACHED")
	}

	b.Say("\x1b[31mRed\x1b[0m\x1b]0;title\x07 text\n[END]")
	result := answered(t, c, `{"query":"Colours?","comparison_mode":false}`)
	if result.Response != "Red text" || result.Synthesis != nil || len(result.Notes) > 0 {
		t.Errorf("got %+v", result)
	}

	long := "START " + strings.Repeat("A long \"answer\".\n", 18000) + "FINISH"
	b.Say(testbed.Opinion(long, `{"agreement":"agree","confidence":"low"}`))
	raw := string(c.Call("consult_gemini", `{"query":"At length"}`).StructuredContent)
	result = testbed.Decode[consult.Result](t, raw)
	if n := utf8.RuneCountInString(raw); n > 40_000 || n < 30_000 {
		t.Errorf("the result has %d characters", n)
	}
	wantIn(t, notes(result), "history show "+result.ConsultationID)
	wantIn(t, b.Run("", "history", "show", "--json", result.ConsultationID).Stdout, testbed.JSON(long))

	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", strings.Repeat("dump ", 60_000)))
	if message := refused(t, c, `{"query":"Fail at length"}`,
		"rejected").Error.Message; len(message) > 3000 || !strings.Contains(message, "GEMINI_DEBUG") {
		t.Errorf("the error has %d bytes: %.300s", len(message), message)
	}
}

func TestACutAnswerIsNeverClean(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	c := b.Stdio()
	b.Replies(standin.Reply{Text: "The first half of", Finish: "MAX_TOKENS"})
	result := answered(t, c, `{"query":"Go on","position":"Mine"}`)
	if s := result.Synthesis; s.Agreement != "unknown" || s.Confidence != "unknown" ||
		result.Response != "The first half of" || result.Finish != "cut" {
		t.Errorf("got %+v", result)
	}
	wantIn(t, notes(result), "cut short")
	wantIn(t, notes(answered(t, c, `{"query":"Go on","comparison_mode":false}`)), "cut short")

	example := testbed.Opinion("Use this:", `{"port":80}`)
	b.Say(example)
	if result = answered(t, c, `{"query":"An example?"}`); result.Response != example || len(result.Notes) == 0 {
		t.Errorf("an example was taken for the synthesis: %+v", result)
	}
}

func TestBlind(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	c := b.Stdio()
	answered(t, c, `{"query":"EARLIER-QUESTION"}`)
	first := standin.Reply{Text: "Postgres.\n[END]"}
	b.Replies(first, standin.Reply{Text: testbed.Opinion("We differ.", `{"agreement":"disagree","confidence":"high"}`)})
	result := answered(t, c, `{"query":"Which store?","position":"MY-POSITION","blind":true}`)
	requests := b.Requests()
	if len(requests) != 2 || result.Synthesis.Agreement != "disagree" || len(result.Notes) > 0 {
		t.Fatalf("%d calls gave %+v", len(requests), result)
	}
	wantNotIn(t, requests[0].Text(), "MY-POSITION", "EARLIER-QUESTION")
	wantIn(t, requests[1].Text(), "MY-POSITION", "Postgres.")
	wantIn(t, result.Response, "Postgres.", "We differ.")

	b.Replies(first, standin.Fail(400, "INVALID_ARGUMENT", "No."))
	result = answered(t, c, `{"query":"Which store?","position":"MY-POSITION","blind":true}`)
	if result.Response != "Postgres." || result.Synthesis.Agreement != "unknown" {
		t.Errorf("a failed comparison lost the answer: %+v", result)
	}
	wantIn(t, notes(result), "comparison with the position failed")
}

func TestSecretsStayHome(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_DEBUG=true", "GEMINI_MAX_CONTEXT=100")
	b.Say(testbed.Opinion("I read "+githubToken, `{"agreement":"agree","recommendation":"Revoke `+githubToken+`"}`))
	c := b.Stdio()
	// The cut falls inside the token.
	context := strings.Repeat("a ", 10) + githubToken + strings.Repeat(" b", 200)
	result := answered(t, c, fmt.Sprintf(`{"query":"Is %s valid?","context":%q,"position":"Use %s"}`,
		githubToken, context, testbed.Key))
	if result.Redactions != 3 {
		t.Errorf("%d redactions", result.Redactions)
	}
	wantIn(t, notes(result), "max_context_length")
	wantNotIn(t, string(b.Last().Body), githubToken[:14], testbed.Key)

	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "Bad "+githubToken+strings.Repeat(" x", 2000)))
	wantNotIn(t, refused(t, c, `{"query":"Again"}`, "rejected").Error.Message+c.Stderr()+b.Last().Text(), githubToken)
	if files := filesHolding(b, githubToken); len(files) > 0 {
		t.Errorf("the token is in %q", files)
	}
}

func TestBadArgumentsNameTheirCause(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	c := b.Stdio()
	for args, want := range map[string]string{
		`{}`:                                    "query is required",
		`{"query":" "}`:                         "query is required",
		`{"query":1}`:                           "query must be a string",
		`{"query":"q","files":7}`:               "files must be a list",
		`{"query":"q","contxt":"lost"}`:         `no argument "contxt"`,
		`{"query":"q","thinking":"hard"}`:       "thinking",
		`{"query":"q","mode":"../system"}`:      "no mode",
		`{"query":"q","model":"--yolo"}`:        "not a model",
		`{"query":"q","model":"a/../../b?c"}`:   "not a model",
		`{"query":"q","thread":"two\nlines"}`:   "one line",
		`{"query":"q","FilesFrom":"/","-":"/"}`: "no argument",
	} {
		wantIn(t, refused(t, c, args, "invalid_argument").Error.Message, want)
	}
	wantIn(t, refused(t, c, `{"query":"`+strings.Repeat("x", consult.MaxText+1)+`"}`,
		"too_large").Error.Message, "2 MB")
	wantIn(t, refused(t, c, `{"query":"q","files":[`+strings.Repeat(`"a",`, 10_000)+`"a"]}`,
		"too_large").Error.Message, "10000")
	for want, args := range map[string]string{
		"8 MB":  `{"query":"` + strings.Repeat("x", 9<<20) + `"}`,
		"depth": `{"query":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`,
	} {
		_, reply := c.Start("consult_gemini", args)
		wantIn(t, testbed.JSON(c.Await(reply).Error), want)
	}
	if c.Request("ping", "{}").Error != nil || len(b.Requests())+len(b.CLIs()) > 0 {
		t.Error("bad input should start nothing and leave the server up")
	}
}

func TestASlowAnswerBlocksNothing(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Replies(standin.Reply{Delay: time.Hour})
	c := b.Stdio()
	var ids []int
	for range 6 {
		id, _ := c.Start("consult_gemini", `{"query":"Take your time"}`)
		ids = append(ids, id)
	}
	testbed.Eventually(t, "the calls arrive", func() bool { return len(b.Requests()) == len(ids) })
	if c.Request("ping", "{}").Error != nil || !statusOf(c).CLI.Running {
		t.Error("ping and status should answer meanwhile")
	}
	testbed.Eventually(t, "a heartbeat comes", func() bool {
		return slices.ContainsFunc(c.Progress(), func(message string) bool { return strings.HasSuffix(message, " s)") })
	})
	cli := b.CLIs()[0].PID
	for _, id := range ids {
		c.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%d}`, id))
	}
	testbed.Eventually(t, "the calls are cancelled", func() bool {
		return statusOf(c).Statistics.Cancelled == len(ids)
	})
	b.Say("Quick.")
	answered(t, c, `{"query":"And now?"}`)
	wantNotIn(t, b.Last().Text(), "Take your time")
	if b.CLIs()[0].PID != cli {
		t.Error("cancelling should not cost the CLI")
	}
}

func TestToolsAreSmallAndPlain(t *testing.T) {
	t.Parallel()
	listed := testbed.New(t).Stdio().Request("tools/list", "{}").Result
	if len(listed) > 6000 {
		t.Errorf("tools/list has %d bytes", len(listed))
	}
	wantNotIn(t, string(listed), "oneOf", "anyOf", "allOf", `"type":[`, "$ref", "generate_image", "on_claude_stop")
	snapshot, err := json.MarshalIndent(listed, "", "  ")
	testbed.Must(t, err)
	golden(t, "testdata/tools.json", string(snapshot)+"\n")
}
