package gemini

import (
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Thinking is how hard a model thinks, in the terms of each family. The zero
// value leaves it to the model.
type Thinking struct {
	Level  string `json:"thinkingLevel,omitempty"`  // for Gemini 3 and later
	Budget int    `json:"thinkingBudget,omitempty"` // tokens, for Gemini 2.5
}

// majorVersion returns the 3 of gemini-3.8-flash, or 0 for a name of another form.
func majorVersion(model string) (major int) {
	_, _ = fmt.Sscanf(model, "gemini-%d", &major)
	return major
}

// TakesLevels reports whether the name is that of a model with levels of thinking.
func TakesLevels(model string) bool { return majorVersion(model) >= 3 }

// ThinkingFor maps an effort to the nearest setting that model takes. It
// reports false for a model whose family is unknown.
func ThinkingFor(model string, effort llm.Effort) (Thinking, bool) {
	var t Thinking
	switch effort {
	case "minimal":
		t = Thinking{"LOW", 512}
		// The other models refuse MINIMAL.
		if strings.Contains(model, "flash-lite") || strings.HasPrefix(model, "gemini-3-flash") {
			t.Level = "MINIMAL"
		}
	case "low":
		t = Thinking{"LOW", 2048}
	case "medium":
		t = Thinking{"MEDIUM", 4096}
		if strings.HasPrefix(model, "gemini-3-pro") {
			t.Level = "HIGH"
		}
	case "high":
		t = Thinking{"HIGH", 8192}
	case "max":
		t = Thinking{"HIGH", 24576}
		if majorVersion(model) >= 4 {
			t.Level = "XHIGH"
		} else if strings.Contains(model, "pro") || strings.HasPrefix(model, "auto") {
			t.Budget = 32768
		}
	}
	return t, TakesLevels(model) || IsAlias(model) || text.HasAnyPrefix(model, "gemini-2.5", "gemma-4")
}

// safeLevels maps each level that some models refuse to the nearest of LOW and HIGH, which they all take.
var safeLevels = map[string]string{"MINIMAL": "LOW", "MEDIUM": "HIGH", "XHIGH": "HIGH"}

// StepDown returns the level of thinking to ask model again with, and notes the change, if failure is a refusal of
// level. Otherwise it returns "".
func (s *Session) StepDown(model, level string, failure *fault.Error) string {
	safer := strings.ToLower(safeLevels[level])
	if safer == "" || failure == nil || failure.Kind != fault.Rejected || !text.Mentions(failure.Message, "thinking") {
		return ""
	}
	s.Note("%s refused the thinking level %s, so it was asked with %s.", model, strings.ToLower(level), safer)
	return safer
}

// Aliases lists the names that stand for whichever model is current.
func Aliases() []string { return []string{"flash", "pro", "flash-lite"} }

// IsAlias reports whether the CLI turns the name into a model of its choice.
func IsAlias(model string) bool {
	return slices.Contains(Aliases(), model) || strings.HasPrefix(model, "auto")
}

// Resolve returns the model that the tested CLI release sends for an alias, or else the name itself.
func (r Route) Resolve(model string) string {
	switch {
	case model == "flash-lite":
		return "gemini-3.5-flash-lite"
	case model == "pro" && r.Kind == KindVertex:
		return "gemini-3.1-pro-preview"
	case model == "pro":
		return "gemini-3.1-pro-preview-customtools"
	case IsAlias(model):
		return "gemini-3.8-flash"
	}
	return model
}

// ModelPath returns the resource that a model's name stands for, by the rules of Google's own SDKs.
func (r Route) ModelPath(model string) string {
	publisher, name, hasPublisher := strings.Cut(model, "/")
	switch {
	case text.HasAnyPrefix(model, "tunedModels/", "projects/", "publishers/"):
		return model
	case r.Kind != KindVertex:
		return "models/" + model
	case hasPublisher:
		return "publishers/" + publisher + "/models/" + name
	}
	return "publishers/google/models/" + model
}
