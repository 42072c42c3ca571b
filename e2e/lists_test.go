package e2e

import (
	"regexp"
	"testing"

	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

// nullField matches a field of JSON whose value is null. Its group is the field's name.
var nullField = regexp.MustCompile(`"(\w+)": ?null`)

func TestAnEmptyListIsNeverNull(t *testing.T) {
	t.Parallel()
	b, _ := reviewBed(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Say(rt.Answer())
	var results []string
	for _, args := range [][]string{
		{"history", "list"}, {"usage"}, {"status"}, {"ask", "Why?"}, {"ask", "--dry-run", "Why?"},
		{"ask", "-m", "flash,pro", "Why?"}, {"history", "show", "last"}, {"review"},
	} {
		results = append(results, reviewEnds(t, b.Run("", append(args, "--json")...), 0).Stdout)
	}
	stdio, server := b.Stdio(), b.HTTP()
	for _, call := range [][2]string{
		{"gemini_status", `{}`}, {"consult_gemini", `{"query":"Why?"}`}, {"consult_gemini", `{"query":""}`},
		{"review_changes", `{}`},
	} {
		_, body := server.Post("/mcp/tools/"+call[0], call[1])
		results = append(results, body, string(stdio.Call(call[0], call[1]).StructuredContent))
	}
	for _, result := range results {
		for _, field := range nullField.FindAllStringSubmatch(result, -1) {
			// The setting allowed_models is null while it is not set.
			if name := field[1]; name != "last_consultation" && name != "allowed_models" {
				t.Errorf("%s is null in %.2000s", name, result)
			}
		}
	}
}
