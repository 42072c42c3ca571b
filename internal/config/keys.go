package config

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A key is a field of Settings that a file may set.
type key struct {
	name     string // with a dot if it is nested
	variable string
	anySetting
}

// anySetting is a *Setting of any type.
type anySetting interface {
	set(in input, by layer) error
	setByProject(in input, beatsOverride bool) (refused bool, err error)
	projectMaySet() bool
	state() (any, origin)
}

func keysOf(s *Settings) []key { return keysUnder("", reflect.ValueOf(s).Elem()) }

func keysUnder(prefix string, group reflect.Value) (keys []key) {
	for declared, field := range group.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		// Neither the Report nor the secret, which only a variable may give, has a key.
		if name == "" || name == "-" {
			continue
		}
		if setting, ok := field.Addr().Interface().(anySetting); ok {
			keys = append(keys, key{prefix + name, declared.Tag.Get("envconfig"), setting})
		} else {
			keys = append(keys, keysUnder(name+".", field)...)
		}
	}
	return keys
}

// Keys lists the keys that a file may set.
func Keys() []string { return text.Each(newLoader().keys, func(k key) string { return k.name }) }

// lookUp finds a key by its name in any case. The hint for an unknown name gives the key that is spelled most like
// it. That comparison allows for a writer who had the key's variable in mind, or who left out its group.
func lookUp(keys []key, name string) (key, *fault.Error) {
	if at := slices.IndexFunc(keys, func(k key) bool { return strings.EqualFold(k.name, name) }); at >= 0 {
		return keys[at], nil
	}
	typed := strings.TrimPrefix(fmt.Sprintf("%.60s", strings.ToLower(name)), "gemini_")
	hint, least := "", math.MaxInt
	for _, k := range keys {
		_, member, _ := strings.Cut(k.name, ".")
		for _, spelling := range []string{k.name, member, strings.ToLower(strings.TrimPrefix(k.variable, "GEMINI_"))} {
			if distance := levenshtein.ComputeDistance(typed, spelling); spelling != "" && distance < least {
				hint, least = fmt.Sprintf("the nearest is %q", k.name), distance
			}
		}
	}
	if strings.HasSuffix(typed, "key") || strings.Contains(typed, "secret") {
		hint = "GEMINI_API_KEY and GEMINI_AUTH_SECRET_KEY belong in the environment; `gemini-consult auth` stores a key"
	}
	return key{}, fault.Invalid(hint, "unknown key %.60q", name)
}
