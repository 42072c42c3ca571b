package reviewtest

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A Claim is a finding as a model writes it.
type Claim struct {
	Path       string `json:"path"`
	Line       int    `json:"line"`
	Quote      string `json:"quote"`
	Severity   string `json:"severity"`
	Title      string `json:"title"`
	Body       string `json:"body"`
	Suggestion string `json:"suggestion"`
	Repeats    string `json:"repeats,omitempty"`
}

// Bug returns a claim of high severity.
func Bug(path string, line int, quote, title string) Claim {
	body := "Details of " + strings.ToLower(title) + "."
	return Claim{Path: path, Line: line, Quote: quote, Severity: "high", Title: title, Body: body}
}

// Answer returns a well-formed answer with the claims.
func Answer(claims ...Claim) string {
	return testbed.Opinion("I read the change.",
		`{"summary": "The change was read.", "findings": `+testbed.JSON(append([]Claim{}, claims...))+"}")
}

var candidate = regexp.MustCompile(`(?s)<candidate id="(\w+)">(.*?)</candidate>`)

// Verifies reports whether a prompt asks for verdicts.
func Verifies(prompt string) bool { return candidate.MatchString(prompt) }

// Verdicts answers a prompt that asks for verdicts. judge gets the text of each candidate, and returns its verdict.
func Verdicts(prompt string, judge func(candidate string) string) string {
	var verdicts []string
	for _, match := range candidate.FindAllStringSubmatch(prompt, -1) {
		const verdict = `{"id": %q, "verdict": %q, "reason": "So the code says."}`
		verdicts = append(verdicts, fmt.Sprintf(verdict, match[1], judge(match[2])))
	}
	return testbed.Opinion("", `{"verdicts": [`+strings.Join(verdicts, ", ")+"]}")
}

// A Model replaces consult.Service in a review, and records the prompts that it is sent.
type Model struct {
	// Reply answers a prompt.
	Reply func(prompt string) (string, error)

	prompts testbed.Log[string]
}

// Saying returns a model that always makes the same claims.
func Saying(claims ...Claim) *Model {
	return &Model{Reply: func(string) (string, error) { return Answer(claims...), nil }}
}

// Ask answers the question, and its follow-up if it has one.
func (m *Model) Ask(_ context.Context, q consult.Question) (llm.Reply, error) {
	q.Progress("Asking")
	if q.OnEvent != nil {
		q.OnEvent(llm.Event{Kind: llm.StartEvent})
	}
	answer, err := m.turn(q.Text)
	if err == nil && q.FollowUp != nil {
		if again := q.FollowUp(answer); again != "" {
			answer, err = m.turn(again)
		}
	}
	return llm.Reply{Text: answer, Model: "scripted"}, err
}

func (m *Model) turn(prompt string) (string, error) {
	m.prompts.Add(prompt)
	return m.Reply(prompt)
}

// Prompts returns what was sent, oldest first.
func (m *Model) Prompts() []string { return m.prompts.All() }

// Sent returns all the prompts, joined by line breaks.
func (m *Model) Sent() string { return strings.Join(m.Prompts(), "\n") }
