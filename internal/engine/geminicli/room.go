package geminicli

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

//go:embed room.json
var roomSettings string

const searchTool = "google_web_search"

// A room is what the CLI fixes when a session opens. Rooms are comparable.
type room struct {
	tools string // the toolbox's declarations, as JSON; "" for none

	// searchModel does the web searches; "" allows none. Left to choose, the CLI
	// takes another model, and retries without a pause if that one's quota is spent.
	searchModel string
	// relayID is set only where the settings must hold it: a search has no text of ours to mark.
	relayID string

	// lite turns on the empty chain of fallbacks in room.json, without which the
	// CLI moves from flash-lite to dearer models in silence.
	lite bool

	thinking        gemini.Thinking
	thinkingModel   string // a model that the CLI may not know the family of
	temperature     float64
	hasTemperature  bool
	maxOutputTokens int
	maxTurns        int // bounds the calls that no relay counts
}

func roomFor(connection *gemini.Connection, spec llm.Spec) room {
	r := room{lite: strings.Contains(spec.Model, "flash-lite"), maxOutputTokens: spec.MaxOutputTokens}
	r.thinking, _ = gemini.ThinkingFor(spec.Model, spec.Effort)
	if gemini.TakesLevels(spec.Model) {
		r.thinkingModel = spec.Model
	}
	if spec.Temperature != nil {
		r.temperature, r.hasTemperature = *spec.Temperature, true
	}
	if spec.Tools != nil {
		declarations, _ := json.Marshal(spec.Tools.Tools()) // a schema that is no JSON leaves the room without tools
		r.tools = string(declarations)
	}
	if spec.Search {
		r.searchModel = spec.Model
	}
	if !connection.Direct() {
		r.maxTurns = spec.Budget.MaxCalls
	} else if spec.Search {
		r.relayID = rand.Text()
	}
	return r
}

func (r room) declarations() (tools []llm.Tool) {
	_ = json.Unmarshal([]byte(r.tools), &tools) // "" is none
	return tools
}

// toolNames names, as the CLI does, the tools that Gemini may use in the room.
func (r room) toolNames() []string {
	var names []string
	for _, tool := range r.declarations() {
		names = append(names, ToolName(tool.Name))
	}
	if r.searchModel != "" {
		names = append(names, searchTool)
	}
	return names
}

// policy denies every tool but those named. The empty tools.core of room.json
// does the same, in case either fails.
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
	Temperature     *float64        `json:"temperature,omitempty"`
	MaxOutputTokens int             `json:"maxOutputTokens,omitempty"`
	Thinking        thinking        `json:"thinkingConfig,omitzero"`
	Tools           json.RawMessage `json:"tools,omitempty"`
	HTTP            struct {
		Headers map[string]string `json:"headers"`
	} `json:"httpOptions,omitzero"`
}

type thinking struct {
	Level  string `json:"thinkingLevel,omitempty"`
	Budget int    `json:"thinkingBudget,omitempty"`
}

// overrides covers both families of model, since only the CLI knows what an alias stands for.
func (r room) overrides() []override {
	var all []override
	add := func(model string, g generation) {
		var o override
		o.Match.Model, o.ModelConfig.Generation = model, g
		all = append(all, o)
	}
	base := generation{MaxOutputTokens: r.maxOutputTokens}
	if r.hasTemperature {
		base.Temperature = &r.temperature
	}
	// Not in the alias web-search, whose settings the CLI drops when it resolves a
	// model's alias. A chat's own requests replace the tools.
	if r.searchModel != "" {
		base.Tools = json.RawMessage(`[{"googleSearch": {}}]`)
	}
	if r.relayID != "" {
		base.HTTP.Headers = map[string]string{sessionHeader: r.relayID}
	}
	add("chat-base", base)
	add("chat-base-2.5", generation{Thinking: thinking{Budget: r.thinking.Budget}})
	add("chat-base-3", generation{Thinking: thinking{Level: r.thinking.Level}})
	if r.thinkingModel != "" {
		add(r.thinkingModel, generation{Thinking: thinking{Level: r.thinking.Level}})
	}
	return all
}

// settings fills in room.json, which outranks the user's own settings. Its
// aliases base and chat-base drop the CLI's sampling settings, which are deprecated.
func (r room) settings(authType string) (string, error) {
	core, turns := "[]", r.maxTurns
	if r.searchModel != "" {
		core = fmt.Sprintf("[%q]", searchTool)
	}
	if turns == 0 {
		turns = -1 // no limit
	}
	overrides, err := json.Marshal(r.overrides())
	return strings.NewReplacer(
		`"CORE"`, core, `"AUTH"`, strconv.Quote(authType), `"TURNS"`, strconv.Itoa(turns), `"LITE"`, strconv.FormatBool(r.lite),
		`"OVERRIDES"`, string(overrides), `"SEARCH_MODEL"`, strconv.Quote(r.searchModel),
	).Replace(roomSettings), err
}
