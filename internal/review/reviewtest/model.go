package reviewtest

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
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
	list, _ := json.Marshal(append([]Claim{}, claims...)) // strings and ints
	object := `{"summary": "The change was read.", "findings": ` + string(list) + "}"
	return "I read the change.\n\n```json\n" + object + "\n```\n"
}

var candidate = regexp.MustCompile(`(?s)<candidate id="(\w+)">(.*?)</candidate>`)

// Verifies reports whether a prompt asks for verdicts.
func Verifies(prompt string) bool { return candidate.MatchString(prompt) }

// Verdicts answers such a prompt. Judge gets each candidate's text.
func Verdicts(prompt string, judge func(candidate string) string) string {
	var verdicts []string
	for _, match := range candidate.FindAllStringSubmatch(prompt, -1) {
		const verdict = `{"id": %q, "verdict": %q, "reason": "So the code says."}`
		verdicts = append(verdicts, fmt.Sprintf(verdict, match[1], judge(match[2])))
	}
	return "```json\n{\"verdicts\": [" + strings.Join(verdicts, ", ") + "]}\n```"
}

// A Model stands where the service would, and records what it is sent.
type Model struct {
	// Reply answers a prompt.
	Reply func(prompt string) (string, error)

	mu      sync.Mutex
	prompts []string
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
	m.mu.Lock()
	m.prompts = append(m.prompts, prompt)
	m.mu.Unlock()
	return m.Reply(prompt)
}

// Prompts returns what was sent, once the review is over.
func (m *Model) Prompts() []string { return m.prompts }

// Sent is Prompts as one text.
func (m *Model) Sent() string { return strings.Join(m.prompts, "\n") }
