package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// assignment is a value given for a key, and where it was given.
type assignment struct {
	key   key
	value input
	file  string
	where string // "FILE:LINE: KEY"
}

// assignments lists what the members of object assign, and reports the rest.
func (l *loader) assignments(doc document, object *hujson.Object, prefix string) []assignment {
	var found []assignment
	seen := map[string]bool{}
	for _, member := range object.Members {
		own := member.Name.Value.(hujson.Literal).String()
		if strings.IndexAny(own, "$_/#") == 0 || member.Value.Value.Kind() == 'n' {
			continue // "$schema", a comment in plain JSON, or null
		}
		name := prefix + strings.ToLower(own)
		line := doc.line(member)
		where := line + ": " + name
		inner, isObject := member.Value.Value.(*hujson.Object)
		at := slices.IndexFunc(l.keys, func(k key) bool { return k.name == name && name != "-" })
		inGroup := slices.IndexFunc(l.keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") })
		switch {
		case inGroup >= 0 && isObject:
			found = append(found, l.assignments(doc, inner, name+".")...)
		case inGroup >= 0:
			l.fail(fmt.Errorf("%s must be an object, with keys such as %q", where, l.keys[inGroup].name[len(name)+1:]))
		case at < 0:
			l.remark("%s: unknown key %.60q is ignored; %s", line, prefix+own, suggest(l.keys, name))
		default:
			if seen[name] {
				l.remark("%s is given twice", where)
			}
			seen[name] = true
			value := inputOf(member.Value, filepath.Dir(doc.Path))
			if member.Value.Value.Kind() != '"' || strings.TrimSpace(value.text) != "" {
				found = append(found, assignment{l.keys[at], value, doc.Path, where})
			}
		}
	}
	return found
}

// suggest says what to do about an unknown key.
func suggest(keys []key, name string) string {
	name = fmt.Sprintf("%.60s", strings.ToLower(name))
	if strings.HasSuffix(name, "key") || strings.Contains(name, "secret") {
		return "GEMINI_API_KEY and GEMINI_AUTH_SECRET_KEY belong in the environment; `gemini-consult auth` stores a key"
	}
	return fmt.Sprintf("the nearest is %q", nearest(keys, name))
}

func inputOf(value hujson.Value, dir string) input {
	if literal, ok := value.Value.(hujson.Literal); ok {
		return input{text: literal.String(), dir: dir}
	}
	value.Minimize()
	if value.Value.Kind() == '[' {
		return input{list: value.Pack()}
	}
	return input{object: value.Pack()}
}
