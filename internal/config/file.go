package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxFileSize also bounds how deep the parser can be made to recurse.
const maxFileSize = 64 << 10

// assignment is a value given for a key, and where it was given.
type assignment struct {
	key   key
	value input
	where string // "FILE:LINE: KEY"
}

// readFile reads just enough to tell that a file is too large.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// readFound reads a file that nobody named, so it must not wait on a pipe or a device.
func readFound(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return readFile(path)
}

// document is a parsed settings file.
type document struct {
	path string
	text []byte
	root *hujson.Object
}

func parseDocument(path string, data []byte) (document, error) {
	if len(data) > maxFileSize {
		return document{}, fmt.Errorf("%s is larger than %d KB", path, maxFileSize>>10)
	}
	content, err := text.Decode(data)
	if err != nil {
		return document{}, fmt.Errorf("%s is not Unicode text: save it as UTF-8", path)
	}
	if strings.TrimSpace(content) == "" {
		content = "{}"
	}
	data = []byte(content + "\n") // hujson wants a last comment ended
	value, err := hujson.Parse(data)
	if err != nil {
		return document{}, syntaxError(path, err)
	}
	root, ok := value.Value.(*hujson.Object)
	if !ok {
		return document{}, fmt.Errorf(`%s must hold one object, such as {"timeout": 300}`, path)
	}
	return document{path, data, root}, nil
}

// syntaxError leaves out the text that hujson quotes: a project's file may be a
// link to one that holds a secret.
func syntaxError(path string, err error) error {
	message := strings.TrimPrefix(err.Error(), "hujson: ")
	if place, _, found := strings.Cut(message, "invalid literal"); found {
		message = place + "not a JSON value (text needs double quotes, and each backslash in it doubled)"
	}
	return fmt.Errorf("%s, %s", path, message)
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
		name := prefix + own
		line := fmt.Sprintf("%s:%d", doc.path, 1+bytes.Count(doc.text[:member.Name.StartOffset], []byte("\n")))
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
			l.remarkUnknown(line, name)
		default:
			if seen[name] {
				l.remark("%s is given twice", where)
			}
			seen[name] = true
			value := inputOf(member.Value, filepath.Dir(doc.path))
			if member.Value.Value.Kind() != '"' || strings.TrimSpace(value.text) != "" {
				found = append(found, assignment{l.keys[at], value, where})
			}
		}
	}
	return found
}

func (l *loader) remarkUnknown(line, name string) {
	name = fmt.Sprintf("%.60s", name)
	if lower := strings.ToLower(name); strings.HasSuffix(lower, "key") || strings.Contains(lower, "secret") {
		l.remark("%s: unknown key %q is ignored; GEMINI_API_KEY and GEMINI_AUTH_SECRET_KEY belong in the environment", line, name)
		return
	}
	l.remark("%s: unknown key %q is ignored; the nearest is %q", line, name, nearest(l.keys, name))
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
