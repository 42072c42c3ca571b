package geminicli

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"text/template"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

//go:embed room.json.tmpl
var settingsText string

// settingsTemplate gives a room's settings.json, which outranks the user's own settings.
var settingsTemplate = template.Must(template.New("settings").Parse(settingsText))

const searchTool = "google_web_search"

// A room is the configuration that the CLI reads from a session's folder when the session
// opens. Rooms are comparable, and equal rooms share a folder. room.json.tmpl explains the exported fields.
type room struct {
	tools string // the toolbox's declarations, as JSON; "" for none

	AuthType        string
	SearchModel     string // "" allows no web search
	SessionKey      string // set only for a relayed search; such a room serves one session
	Lite            bool
	Thinking        gemini.Thinking
	ThinkingModel   string
	Temperature     string // "" leaves it to the model
	MaxOutputTokens int
	MaxTurns        int // 0 for no limit
}

func roomFor(connection *gemini.Connection, spec llm.Spec) room {
	r := room{
		AuthType: connection.AuthType, Lite: strings.Contains(spec.Model, "flash-lite"),
		MaxOutputTokens: spec.MaxOutputTokens,
	}
	r.Thinking, _ = gemini.ThinkingFor(spec.Model, spec.Effort)
	if gemini.TakesLevels(spec.Model) {
		r.ThinkingModel = spec.Model
	}
	if spec.Temperature != nil {
		r.Temperature = fmt.Sprint(*spec.Temperature)
	}
	if spec.Tools != nil {
		declarations, _ := json.Marshal(spec.Tools.Tools()) // an invalid schema leaves the room without tools
		r.tools = string(declarations)
	}
	if spec.Search {
		r.SearchModel = spec.Model
	}
	if !connection.Direct() {
		r.MaxTurns = spec.Budget.MaxCalls // there is no relay to count the calls
	} else if spec.Search {
		r.SessionKey = rand.Text()
	}
	return r
}

func (r room) declarations() (tools []llm.Tool) {
	_ = json.Unmarshal([]byte(r.tools), &tools) // "" means none
	return tools
}

// toolNames names, as the CLI does, the tools that Gemini may use in the room.
func (r room) toolNames() []string {
	var names []string
	for _, tool := range r.declarations() {
		names = append(names, ToolName(tool.Name))
	}
	if r.SearchModel != "" {
		names = append(names, searchTool)
	}
	return names
}

// policy denies every tool but the room's. The empty tools.core of the settings does the same, in case either fails.
func (r room) policy() string {
	var rules strings.Builder
	const rule = "[[rule]]\ntoolName = %q\ndecision = %q\npriority = %d\n"
	fmt.Fprintf(&rules, rule, "*", "deny", 990)
	for _, name := range r.toolNames() {
		fmt.Fprintf(&rules, rule, name, "allow", 995)
	}
	return rules.String()
}
