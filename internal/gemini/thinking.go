package gemini

import (
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Thinking is how hard a model thinks, in the terms of each family. The zero
// value leaves it to the CLI.
type Thinking struct {
	level  string // for Gemini 3 and later
	budget int    // tokens, for Gemini 2.5
	model  string // a model that the CLI may not know the family of
}

type thinkingConfig struct {
	Level  string `json:"thinkingLevel,omitempty"`
	Budget int    `json:"thinkingBudget,omitempty"`
}

var takesLevels = text.Regexp(`^gemini-([3-9]|[1-9]\d)`)

// Efforts lists the values of effort that [ThinkingFor] takes, least first.
func Efforts() []string { return []string{"minimal", "low", "medium", "high", "max"} }

// ThinkingFor maps an effort to the nearest setting that model takes. It
// reports false for a model whose family is unknown.
func ThinkingFor(model, effort string) (Thinking, bool) {
	pro := strings.Contains(model, "pro") || strings.HasPrefix(model, "auto")
	var t Thinking
	switch effort {
	case "minimal":
		t = Thinking{level: "MINIMAL", budget: 512}
		if pro {
			t.level = "LOW"
		}
	case "low":
		t = Thinking{level: "LOW", budget: 2048}
	case "medium":
		t = Thinking{level: "MEDIUM", budget: 4096}
		if strings.HasPrefix(model, "gemini-3-pro") {
			t.level = "HIGH"
		}
	case "high":
		t = Thinking{level: "HIGH", budget: 8192}
	case "max":
		t = Thinking{level: "HIGH", budget: 24576}
		if pro {
			t.budget = 32768
		}
	}
	if takesLevels().MatchString(model) {
		t.model = model
		return t, true
	}
	return t, IsAlias(model) || strings.HasPrefix(model, "gemini-2.5") || strings.HasPrefix(model, "gemma-4")
}

// IsAlias reports whether the CLI turns the name into whichever model is current.
func IsAlias(model string) bool {
	return model == "pro" || model == "flash" || model == "flash-lite" || strings.HasPrefix(model, "auto")
}

// overrides covers both families, since only the CLI knows what an alias stands for.
func (t Thinking) overrides() []override {
	if t.level == "" {
		return nil
	}
	level := generation{Thinking: thinkingConfig{Level: t.level}}
	overrides := []override{
		newOverride("chat-base-3", level),
		newOverride("chat-base-2.5", generation{Thinking: thinkingConfig{Budget: t.budget}}),
	}
	if t.model != "" {
		overrides = append(overrides, newOverride(t.model, level))
	}
	return overrides
}
