package config

import (
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// key is one setting, bound to its field in a Settings.
type key struct {
	name     string // in files, with a dot if nested; "-" if files cannot set it
	variable string
	valid    string
	project  bool
	field    reflect.Value
}

func keysOf(s *Settings) []key { return keysUnder(key{field: reflect.ValueOf(s).Elem()}) }

func keysUnder(parent key) []key {
	var keys []key
	for declared, field := range parent.field.Fields() {
		if declared.Anonymous {
			continue
		}
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		k := key{
			name:     strings.TrimPrefix(parent.name+"."+name, "."),
			variable: declared.Tag.Get("envconfig"),
			valid:    declared.Tag.Get("valid"),
			project:  parent.project || declared.Tag.Get("project") == "true",
			field:    field,
		}
		if field.Kind() == reflect.Struct && k.variable == "" {
			keys = append(keys, keysUnder(k)...)
		} else {
			keys = append(keys, k)
		}
	}
	return keys
}

// set stores a parsed value.
func (k key) set(value any) {
	if more, ok := value.(Patterns); ok {
		value = text.AppendNew(k.field.Interface().(Patterns), more...)
	}
	k.field.Set(reflect.ValueOf(value))
}

func (k key) holds(value any) bool { return reflect.DeepEqual(k.field.Interface(), value) }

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
