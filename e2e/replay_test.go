package e2e

import (
	"encoding/json"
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

var recordings = flag.String("recordings", "testdata/recordings", "the `folder` of API responses that TestReplay replays")

// A recording is one response of the API, and the outcome that is right for it.
type recording struct {
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Body        string `json:"body"`
	Expect      string `json:"expect"`
}

// TestReplay puts each recording behind ask and review, or image, and prints how many came out right.
func TestReplay(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(*recordings, "*.json"))
	if len(files) == 0 {
		t.Fatalf("%s holds no recording", *recordings)
	}
	var runs, right atomic.Int32
	t.Cleanup(func() { t.Logf("%d recordings: %d of %d runs were right", len(files), right.Load(), runs.Load()) })
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		commands := [][]string{{"ask", "--json", "q"}, {"review", "--format", "json"}}
		if strings.HasPrefix(name, "image-") {
			commands = [][]string{{"image", "--json", "q"}}
		} else if strings.HasPrefix(name, "search-") {
			commands = [][]string{{"ask", "--json", "--web-search", "q"}}
		}
		for _, command := range commands {
			t.Run(name+"/"+command[0], func(t *testing.T) {
				t.Parallel()
				runs.Add(1)
				if replay(t, testbed.Decode[recording](t, readFile(t, file)), command); !t.Failed() {
					right.Add(1)
				}
			})
		}
	}
}

func replay(t *testing.T, r recording, command []string) {
	b := testbed.New(t)
	b.Setenv("GEMINI_TIMEOUT=90")
	b.Git("init", "-q")
	b.Write("a.txt", "a line\n")
	reviews, searches := command[0] == "review", slices.Contains(command, "--web-search")
	block := windowDone
	if reviews {
		block = `{"summary":"Fine.","findings":[]}`
	}
	recorded, good := r.reply(block, command[0] != "image" && !searches), standin.Reply{Text: testbed.Opinion("Fine.", block)}
	b.Script(func(request *standin.Request) standin.Reply {
		switch {
		case slices.Contains(request.Tools(), "googleSearch"):
			return recorded
		case len(request.ToolResults()) > 0, strings.HasPrefix(r.Expect, "success after") && b.Calls() > 1:
			return good
		case searches:
			return standin.Reply{Calls: []standin.Call{{Name: "google_web_search", Args: []byte(`{"query":"q"}`)}}}
		}
		return recorded
	})
	out := b.Run("", command...)
	result := testbed.Decode[consult.Result](t, out.Stdout)
	if problem := r.judge(result, out, reviews, b.Calls()); problem != "" || result.Usage.APICalls != b.Calls() {
		t.Errorf("want %s: %s; %d calls gave %.1500s\n%s", r.Expect, problem, b.Calls(), out.Stdout, out.Stderr)
	}
}

var functionName = regexp.MustCompile(`("functionCall": ?\{(?:"args":\{[^{}]*\},)?(?:"id":"[^"]*",)?"name": ?)"[^"]*"`)

// reply adds our closing block to an answer that is to succeed, and points its function calls at read_file.
func (r recording) reply(block string, wantsBlock bool) standin.Reply {
	body := functionName.ReplaceAllString(r.Body, `$1"`+windowRead("", 0).Name+`"`)
	if wantsBlock && r.Expect == "success" && !strings.Contains(body, `"functionCall"`) {
		text, _ := json.Marshal(testbed.Opinion("", block))
		body += fmt.Sprintf("\n\ndata: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":%s}]}}]}\n\n", text)
	}
	return standin.Reply{Raw: &standin.Raw{Status: r.Status, ContentType: r.ContentType, Body: body}}
}

// judge says what is wrong with an outcome, or returns "". A review's report has the same fields as a result.
func (r recording) judge(result consult.Result, out testbed.Output, reviews bool, calls int) string {
	kind, needsBilling := strings.CutSuffix(r.Expect, ", needs billing")
	failed := result.Error != nil && out.Code == 1
	switch {
	case strings.HasPrefix(kind, "success"):
		if out.Code != 0 || result.Finish != "complete" || strings.Contains(notes(result), "closing block") || calls > 3 {
			return "it is no clean success"
		}
		if strings.Contains(r.Body, `"groundingChunks"`) && strings.Contains(r.Body, `"uri"`) && len(result.Sources) == 0 {
			return "the sources are lost"
		}
	case kind == "search failed":
		if !strings.Contains(notes(result), "failed") || calls > 3 {
			return "the failure is not told at once"
		}
	case kind == "cut":
		if result.Finish != "cut" || reviews && !failed || !reviews && result.Response == "" {
			return "it is not shown as cut"
		}
	case kind == "blocked":
		if !failed || result.Finish != "blocked" || calls != 1 {
			return "it is not shown as blocked, after one call"
		}
	case !failed || string(result.Error.Kind) != kind || calls > 5:
		return "the fault is another"
	case needsBilling && (calls != 1 || result.Error.RetryAfter != 0 || !strings.Contains(result.Error.Hint, "billing")):
		return "billing is not named as the only fix"
	}
	return ""
}
