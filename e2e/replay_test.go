package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

var (
	recordings = flag.String("recordings", "testdata/recordings",
		"the `folder` of API responses that TestReplay replays; OpenAI's are in a folder named openai")
	replayEngines = flag.String("engines", "cli,api,custom",
		"the `engines` that TestReplay uses; custom takes OpenAI's recordings")
)

// A recording is one response of an API, and the outcome that is right for it.
type recording struct {
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Body        string `json:"body"`
	Expect      string `json:"expect"`
}

// TestReplay puts each recording behind ask and review, or image, and prints how many came out right on each engine.
func TestReplay(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(*recordings, "*.json"))
	below, _ := filepath.Glob(filepath.Join(*recordings, "*", "*.json"))
	if files = append(files, below...); len(files) == 0 {
		t.Fatalf("%s holds no recording", *recordings)
	}
	for engine := range strings.SplitSeq(*replayEngines, ",") {
		var runs, right atomic.Int32
		t.Cleanup(func() { t.Logf("%s: %d of %d runs were right", engine, right.Load(), runs.Load()) })
		for _, file := range files {
			if isOpenAI := filepath.Base(filepath.Dir(file)) == "openai"; isOpenAI != (engine == "custom") {
				continue
			}
			name := strings.TrimSuffix(filepath.Base(file), ".json")
			for _, command := range replayCommands(name) {
				t.Run(engine+"/"+name+"/"+command[0], func(t *testing.T) {
					t.Parallel()
					runs.Add(1)
					replay(t, engine, testbed.Decode[recording](t, readFile(t, file)), command)
					if !t.Failed() {
						right.Add(1)
					}
				})
			}
		}
	}
}

func replayCommands(name string) [][]string {
	switch {
	case strings.HasPrefix(name, "image-"):
		return [][]string{{"image", "--json", "q"}}
	case strings.HasPrefix(name, "search-"):
		return [][]string{{"ask", "--json", "--web-search", "q"}}
	}
	return [][]string{{"ask", "--json", "q"}, {"review", "--format", "json"}}
}

func replay(t *testing.T, engine string, r recording, command []string) {
	b := testbed.New(t)
	useEngine(b, engine)
	b.Setenv("GEMINI_TIMEOUT=90")
	b.Git("init", "-q")
	b.Write("a.txt", "a line\n")
	reviews, searchesApart := command[0] == "review", engine == "cli" && slices.Contains(command, "--web-search")
	block := windowDone
	if reviews {
		block = `{"summary":"Fine.","findings":[]}`
	}
	recorded := r.reply(engine, block, command[0] != "image" && !searchesApart)
	good := standin.Reply{Text: testbed.Opinion("Fine.", block)}
	b.Script(func(request *standin.Request) standin.Reply {
		switch {
		case slices.Contains(request.Tools(), "googleSearch"):
			return recorded
		case len(request.ToolResults()) > 0,
			b.Calls() > 1 && (strings.HasPrefix(r.Expect, "success after") || r.Expect == "search failed"):
			return good
		case searchesApart:
			return standin.Reply{Calls: []standin.Call{{Name: "google_web_search", Args: []byte(`{"query":"q"}`)}}}
		}
		return recorded
	})
	out := b.Run("", command...)
	result := testbed.Decode[consult.Result](t, out.Stdout)
	problem := r.judge(result, out, reviews, b.Calls())
	want := map[string]int{"tool call": 1, "two tool calls": 2}[r.Expect]
	if want > 0 && len(b.Last().ToolResults()) != want {
		problem = "the tools were not all run"
	}
	if problem != "" || result.Usage.APICalls != b.Calls() {
		t.Errorf("want %s: %s; %d calls gave %.1500s\n%s", r.Expect, problem, b.Calls(), out.Stdout, out.Stderr)
	}
}

var functionName = regexp.MustCompile(`("function(?:Call)?": ?\{(?:"args":\{[^{}]*\},|"arguments":"",)?` +
	`(?:"id":"[^"]*",)?"name": ?)"[^"]*"`)

// reply adds our closing block to an answer that is to succeed, and points its function calls at read_file.
func (r recording) reply(engine, block string, wantsBlock bool) standin.Reply {
	body := functionName.ReplaceAllString(r.Body, `$1"`+engineTool(engine, "read_file")+`"`)
	if wantsBlock && r.Expect == "success" && !strings.Contains(body, `"functionCall"`) {
		event := `{"candidates":[{"content":{"parts":[{"text":%s}]}}]}`
		if engine == "custom" {
			event = `{"choices":[{"delta":{"content":%s}}]}`
		}
		body = strings.Replace(body, "data: [DONE]", "", 1)
		body += fmt.Sprintf("\n\ndata: "+event+"\n\n", testbed.JSON(testbed.Opinion("", block)))
	}
	return standin.Reply{Raw: &standin.Raw{Status: r.Status, ContentType: r.ContentType, Body: body}}
}

// judge says what is wrong with an outcome, or returns "". A review's report has the same fields as a result.
func (r recording) judge(result consult.Result, out testbed.Output, reviews bool, calls int) string {
	kind, needsBilling := strings.CutSuffix(r.Expect, ", needs billing")
	failed := result.Error != nil && out.Code == 1
	switch {
	case strings.HasPrefix(kind, "success"), strings.Contains(kind, "tool call"):
		if out.Code != 0 || result.Finish != "complete" ||
			strings.Contains(notes(result), "closing block") || calls > 3 {
			return "it is no clean success"
		}
		if strings.Contains(r.Body, `"groundingChunks"`) && strings.Contains(r.Body, `"uri"`) &&
			len(result.Sources) == 0 {
			return "the sources are lost"
		}
	case kind == "search failed":
		if !strings.Contains(notes(result), "failed") || calls > 3 {
			return "the failure is not told at once"
		}
	case kind == "cut":
		// A tool call that was cut leaves no text to show.
		mustFail := reviews || strings.Contains(r.Body, `"tool_calls"`)
		if result.Finish != "cut" || failed != mustFail || !failed && result.Response == "" {
			return "it is not shown as cut"
		}
	case kind == "blocked":
		if !failed || result.Finish != "blocked" || calls != 1 {
			return "it is not shown as blocked, after one call"
		}
	case kind == "an error in mid-stream":
		if !failed || calls > 5 {
			return "it is not shown as a failure"
		}
	case !failed || string(result.Error.Kind) != kind || calls > 5:
		return "the fault is another"
	case needsBilling && (calls != 1 || result.Error.RetryAfter != 0 ||
		!strings.Contains(result.Error.Hint, "billing")):
		return "billing is not named as the only fix"
	}
	return ""
}
