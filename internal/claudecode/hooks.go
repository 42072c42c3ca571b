package claudecode

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/plugin"
)

// A hook is one handler of an event.
type hook struct {
	Type    string            `json:"type"`
	Server  string            `json:"server,omitempty"`
	Tool    string            `json:"tool,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Timeout float64           `json:"timeout,omitempty"`
	Status  string            `json:"statusMessage,omitempty"`
	Input   map[string]string `json:"input,omitempty"`

	event, matcher string
}

// A hookGroup is an item of an event's list in a settings file.
type hookGroup struct {
	Matcher string `json:"matcher,omitempty"`
	Hooks   []hook `json:"hooks"`
}

func (h hook) callsOurTool() bool { return strings.HasPrefix(h.Tool, "on_claude_") }

func (h hook) runsUs() bool {
	return h.callsOurTool() || strings.Contains(h.Command, name) && slices.Contains(append(strings.Fields(h.Command), h.Args...), "hook")
}

func (h hook) installed() bool { return h.Server == name && h.callsOurTool() }

// serves reports whether h does all that wanted does. The timeout and the server are the user's to choose.
func (h hook) serves(wanted hook) bool {
	return h.event == wanted.event && h.matcher == wanted.matcher && h.Tool == wanted.Tool && maps.Equal(h.Input, wanted.Input)
}

// wantedHooks is the one list of the events that we listen to: the plugin's.
func wantedHooks() []hook {
	text, _ := plugin.Files.ReadFile("hooks/hooks.json") // it is embedded
	root, err := hujson.Parse(bytes.ReplaceAll(text, []byte(pluginServer), []byte(name)))
	if err != nil {
		panic(err)
	}
	return hooksIn(&root)
}

// Listens reports whether an event is on the list. tool is "" for an event that has none.
func Listens(event, tool string) bool {
	return slices.ContainsFunc(wantedHooks(), func(h hook) bool {
		return h.event == event && (h.matcher == "" || regexp.MustCompile("^(?:"+h.matcher+")$").MatchString(tool))
	})
}

func eventsIn(settings *hujson.Value) []string {
	return slices.Sorted(maps.Keys(jsonc.Decode[map[string]json.RawMessage](jsonc.Find(settings, "hooks"))))
}

func hooksIn(settings *hujson.Value) []hook {
	var hooks []hook
	for _, event := range eventsIn(settings) {
		for _, item := range jsonc.Elements(settings, "hooks", event) {
			group := jsonc.Decode[hookGroup](&item)
			for _, h := range group.Hooks {
				h.event, h.matcher = event, group.Matcher
				hooks = append(hooks, h)
			}
		}
	}
	return hooks
}

// addHooks installs the plugin's own hooks, pointed at our server. One that is
// up to date is left as the user has it, and any other of ours is replaced.
func addHooks(settings *jsonc.File) error {
	wanted := wantedHooks()
	for _, h := range wanted {
		if !slices.ContainsFunc(hooksIn(&settings.Root), func(there hook) bool { return there.installed() && there.serves(h) }) {
			if err := settings.Push(hookGroup{h.matcher, []hook{h}}, "hooks", h.event); err != nil {
				return err
			}
		}
	}
	removeHooks(settings, wanted)
	return nil
}

// removeHooks removes those of ours that serve none of keep, and each container that held nothing else.
func removeHooks(settings *jsonc.File, keep []hook) {
	for _, event := range eventsIn(&settings.Root) {
		groups, emptied := jsonc.Find(&settings.Root, "hooks", event), false
		for g, group := range slices.Backward(jsonc.Elements(groups)) {
			handlers := jsonc.Find(&group, "hooks")
			for i, handler := range slices.Backward(jsonc.Elements(&group, "hooks")) {
				h := jsonc.Decode[hook](&handler)
				h.event, h.matcher = event, jsonc.Decode[string](jsonc.Find(&group, "matcher"))
				if !h.installed() || slices.ContainsFunc(keep, h.serves) {
					continue
				}
				settings.Remove(handlers, i)
				if jsonc.IsEmpty(handlers) {
					settings.Remove(groups, g)
					emptied = jsonc.IsEmpty(groups)
				}
			}
		}
		if emptied {
			events := jsonc.Find(&settings.Root, "hooks")
			settings.Remove(events, jsonc.Index(events, event))
			if jsonc.IsEmpty(events) {
				settings.Remove(&settings.Root, jsonc.Index(&settings.Root, "hooks"))
			}
		}
	}
}
