package gemini

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

//go:embed room.json
var roomSettings string

const searchTool = "google_web_search"

// A Room is what the CLI fixes when a session opens. Rooms are comparable.
type Room struct {
	Window bool // the window's tools are offered
	Search bool // Google Search is offered

	// Lite is for the flash-lite models. It turns on the empty chain of fallbacks
	// in room.json, without which the CLI moves to dearer models in silence.
	Lite bool

	Thinking        Thinking
	Temperature     *float64
	MaxOutputTokens int
}

// tools names, as the CLI does, the tools that Gemini may use in the room.
func (r Room) tools(options Options) []string {
	var names []string
	if r.Window {
		for _, tool := range options.WindowTools {
			names = append(names, "mcp_"+options.WindowName+"_"+tool)
		}
	}
	if r.Search {
		names = append(names, searchTool)
	}
	return names
}

// policy denies every tool but those named. It is one of two locks; the empty
// tools.core of room.json is the other.
func policy(allowed []string) string {
	var rules strings.Builder
	const rule = "[[rule]]\ntoolName = %q\ndecision = %q\npriority = %d\n"
	fmt.Fprintf(&rules, rule, "*", "deny", 990)
	for _, name := range allowed {
		fmt.Fprintf(&rules, rule, name, "allow", 995)
	}
	return rules.String()
}

// An override changes the requests for the models that it matches.
type override struct {
	Match struct {
		Model string `json:"model"`
	} `json:"match"`
	ModelConfig struct {
		Generation generation `json:"generateContentConfig"`
	} `json:"modelConfig"`
}

type generation struct {
	Temperature     *float64       `json:"temperature,omitempty"`
	MaxOutputTokens int            `json:"maxOutputTokens,omitempty"`
	Thinking        thinkingConfig `json:"thinkingConfig,omitzero"`
}

func newOverride(model string, g generation) override {
	var o override
	o.Match.Model, o.ModelConfig.Generation = model, g
	return o
}

// settings fills in room.json, which outranks the user's own settings.
func (r Room) settings(authType string) (string, error) {
	core := "[]"
	if r.Search {
		core = fmt.Sprintf("[%q]", searchTool)
	}
	overrides, err := json.Marshal(append(r.Thinking.overrides(),
		newOverride("chat-base", generation{Temperature: r.Temperature, MaxOutputTokens: r.MaxOutputTokens})))
	return strings.NewReplacer(`"CORE"`, core, `"AUTH"`, strconv.Quote(authType),
		`"OVERRIDES"`, string(overrides), `"LITE"`, strconv.FormatBool(r.Lite)).Replace(roomSettings), err
}
