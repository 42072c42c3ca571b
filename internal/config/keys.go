package config

import (
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"
)

// key is a field of a Settings, with what its tags say.
type key struct {
	name     string // in files, with a dot if nested; "-" if files cannot set it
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

func keysOf(s *Settings) []key { return keysUnder(key{}, reflect.ValueOf(s).Elem()) }

func keysUnder(parent key, group reflect.Value) []key {
	var keys []key
	for declared, field := range group.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		k := key{
			name:     strings.TrimPrefix(parent.name+"."+name, "."),
			variable: declared.Tag.Get("envconfig"),
		}
		if setting, ok := field.Addr().Interface().(anySetting); ok {
			k.anySetting = setting
			keys = append(keys, k)
		} else if !declared.Anonymous {
			keys = append(keys, keysUnder(k, field)...)
		}
	}
	return keys
}

// nearest returns the name of the key that the writer of name most likely meant.
// They may have had its variable in mind, or left out its group.
func nearest(keys []key, name string) string {
	name = strings.TrimPrefix(strings.ToLower(name), "gemini_")
	best, least := "", 0
	for _, k := range keys {
		if k.name == "-" {
			continue
		}
		_, member, _ := strings.Cut(k.name, ".")
		for _, spelling := range []string{k.name, member, strings.ToLower(strings.TrimPrefix(k.variable, "GEMINI_"))} {
			if d := levenshtein.ComputeDistance(name, spelling); spelling != "" && (best == "" || d < least) {
				best, least = k.name, d
			}
		}
	}
	return best
}
