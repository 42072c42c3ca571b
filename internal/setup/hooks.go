package setup

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
)

// A hook is one handler of an event.
type hook struct {
	Type    string   `json:"type"`
	Server  string   `json:"server,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	Timeout float64  `json:"timeout,omitempty"`
	Status  string   `json:"statusMessage,omitempty"`
	// Rewake makes a command hook run in the background. Message and Summary are shown when it wakes Claude.
	Rewake  bool   `json:"asyncRewake,omitempty"`
	Message string `json:"rewakeMessage,omitempty"`
	Summary string `json:"rewakeSummary,omitempty"`

	Input map[string]string `json:"input,omitempty"`

	event, matcher string
}

// A hookGroup is an item of an event's list in a settings file.
type hookGroup struct {
	Matcher string `json:"matcher,omitempty"`
	Hooks   []hook `json:"hooks"`
}

// runsUs reports whether the hook calls our server or runs our hook command, whoever wrote it.
func (h hook) runsUs() bool {
	return strings.HasPrefix(h.Tool, "on_claude_") || h.installed() ||
		strings.Contains(h.Command, name) && slices.Contains(append(strings.Fields(h.Command), h.Args...), "hook")
}

// installed reports whether the hook has a form that install writes.
func (h hook) installed() bool {
	return h.Server == name && strings.HasPrefix(h.Tool, "on_claude_") || h.waits() ||
		strings.Contains(h.Command, " "+codexHook)
}

// waits reports whether the hook is the one that wakes Claude with the server's opinion.
func (h hook) waits() bool { return strings.Contains(h.Command, " hook --wait;") }

// serves reports whether h does all that wanted does. The timeout is the user's to choose.
func (h hook) serves(wanted hook) bool {
	return h.event == wanted.event && h.matcher == wanted.matcher && h.Server == wanted.Server &&
		h.Tool == wanted.Tool && h.Command == wanted.Command && maps.Equal(h.Input, wanted.Input)
}

var plainWord = regexp.MustCompile(`^[\w/.-]+$`)

// shellWords joins words into a command for a POSIX shell.
func shellWords(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func eventsIn(settings *hujson.Value) []string {
	return slices.Sorted(maps.Keys(jsonc.Decode[map[string]json.RawMessage](jsonc.Find(settings, "hooks"))))
}

func hooksIn(settings *hujson.Value) []hook {
	var hooks []hook
	for _, event := range eventsIn(settings) {
		for _, group := range jsonc.Decode[[]hookGroup](jsonc.Find(settings, "hooks", event)) {
			for _, h := range group.Hooks {
				h.event, h.matcher = event, group.Matcher
				hooks = append(hooks, h)
			}
		}
	}
	return hooks
}

// removeHooks removes each installed hook that matches none in keep, and each container that is left empty.
func removeHooks(settings *jsonc.File, keep []hook) {
	for _, event := range eventsIn(&settings.Root) {
		groups := jsonc.Find(&settings.Root, "hooks", event)
		for g, group := range slices.Backward(jsonc.Elements(groups)) {
			handlers := jsonc.Find(&group, "hooks")
			for i, handler := range slices.Backward(jsonc.Elements(handlers)) {
				h := jsonc.Decode[hook](&handler)
				h.event, h.matcher = event, jsonc.Decode[string](jsonc.Find(&group, "matcher"))
				if !h.installed() || slices.ContainsFunc(keep, h.serves) {
					continue
				}
				settings.Remove(handlers, i)
				if jsonc.IsEmpty(handlers) {
					settings.Remove(groups, g)
				}
				if jsonc.IsEmpty(groups) {
					settings.Delete("hooks", event)
				}
				if jsonc.IsEmpty(jsonc.Find(&settings.Root, "hooks")) {
					settings.Delete("hooks")
				}
			}
		}
	}
}

// planHooks adds the wanted hooks that a settings file lacks, and removes the outdated ones. It leaves a current hook
// unchanged. To uninstall, it removes them all.
func planHooks(path string, wanted []hook, opts Options) ([]Change, error) {
	settings, err := jsonc.Open(path)
	if err != nil {
		return nil, err
	}
	if opts.Uninstall {
		wanted = nil
	}
	for _, h := range wanted {
		if !slices.ContainsFunc(hooksIn(&settings.Root), h.serves) {
			if err := settings.Push(hookGroup{h.matcher, []hook{h}}, "hooks", h.event); err != nil {
				return nil, err
			}
		}
	}
	removeHooks(settings, wanted)
	return changeOf(settings, "hooks"), nil
}
