package main

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// The built program and the real Gemini CLI, through each interface. Package e2e goes into the details.
func TestEveryInterfaceGivesTheSameSecondOpinion(t *testing.T) {
	const arguments = `{"query":"Queue or cache?","position":"A cache.","files":["queue.go"]}`
	for name, ask := range map[string]func(*testbed.Bed) string{
		"stdio": func(b *testbed.Bed) string {
			return string(b.Stdio().Call("consult_gemini", arguments).StructuredContent)
		},
		"HTTP": func(b *testbed.Bed) string {
			_, body := b.HTTP("--project-root", b.Project).Post("/mcp/tools/consult_gemini", arguments)
			return body
		},
		"command line": func(b *testbed.Bed) string {
			return b.Run("", "ask", "--json", "Queue or cache?", "--position", "A cache.", "-f", "queue.go").Stdout
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			b.Write("queue.go", "package queue\n\nvar pending = make(chan Job)\n")
			b.Say(testbed.Opinion("Use a queue.", `{"agreement":"disagree","confidence":"high",
				"evidence":[{"path":"queue.go","line":1,"quote":"var pending = make(chan Job)"}]}`))

			result := testbed.Decode[consult.Result](t, ask(b))
			if result.Status != "success" || result.Response != "Use a queue." ||
				result.Synthesis.Agreement != "disagree" {
				t.Fatalf("got %+v", result)
			}
			if cited := result.Synthesis.Evidence[0]; !cited.Verified || cited.Line != 3 {
				t.Errorf("the quote was not placed: %+v", cited)
			}
			if b.Calls() != 1 || !strings.Contains(b.Last().Text(), "3| var pending") {
				t.Errorf("%d API calls, the last with:\n%s", b.Calls(), b.Last().Text())
			}
		})
	}
}
