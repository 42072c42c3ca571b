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

//go:embed settings.json.tmpl
var settingsText string

// settingsTemplate gives a profile's settings.json, which outranks the user's own settings.
var settingsTemplate = template.Must(template.New("settings").Parse(settingsText))

const searchTool = "google_web_search"

// A profile is the configuration that the CLI reads from a session's folder when the session
// opens. Profiles with the same settings share a folder. settings.json.tmpl explains the exported fields.
type profile struct {
	tools string // the toolbox's declarations, as JSON; "" for none

	AuthType        string
	SearchModel     string // "" allows no web search
	SessionKey      string // set only for a relayed search; such a profile serves one session
	Lite            bool
	Thinking        gemini.Thinking
	ThinkingModel   string
	Temperature     string // "" leaves it to the model
	MaxOutputTokens int
	MaxTurns        int // 0 for no limit
}

func profileFor(connection *gemini.Connection, spec llm.Spec) profile {
	p := profile{
		AuthType: connection.AuthType, Lite: strings.Contains(spec.Model, "flash-lite"),
		MaxOutputTokens: spec.MaxOutputTokens,
	}
	p.Thinking, _ = gemini.ThinkingFor(spec.Model, spec.Effort)
	if gemini.TakesLevels(spec.Model) {
		p.ThinkingModel = spec.Model
	}
	if spec.Temperature != nil {
		p.Temperature = fmt.Sprint(*spec.Temperature)
	}
	if spec.Tools != nil {
		// An invalid schema leaves the profile without tools.
		declarations, _ := json.Marshal(spec.Tools.Tools())
		p.tools = string(declarations)
	}
	if spec.Search {
		p.SearchModel = spec.Model
	}
	if !connection.Direct() {
		// There is no relay to count the calls, so the CLI must stop by itself.
		p.MaxTurns = spec.Budget.MaxCalls
	} else if spec.Search {
		p.SessionKey = rand.Text()
	}
	return p
}

func (p profile) declarations() (tools []llm.Tool) {
	// A profile without tools has nothing to decode.
	_ = json.Unmarshal([]byte(p.tools), &tools)
	return tools
}

// toolNames names, as the CLI does, the tools that Gemini may use in the profile.
func (p profile) toolNames() []string {
	var names []string
	for _, tool := range p.declarations() {
		names = append(names, ToolName(tool.Name))
	}
	if p.SearchModel != "" {
		names = append(names, searchTool)
	}
	return names
}

// policy denies every tool but the profile's. The empty tools.core of the settings does the same, in case either fails.
func (p profile) policy() string {
	var rules strings.Builder
	const rule = "[[rule]]\ntoolName = %q\ndecision = %q\npriority = %d\n"
	fmt.Fprintf(&rules, rule, "*", "deny", 990)
	for _, name := range p.toolNames() {
		fmt.Fprintf(&rules, rule, name, "allow", 995)
	}
	return rules.String()
}
