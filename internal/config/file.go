package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxFileSize is far more than any settings need.
const maxFileSize = 64 << 10

// readFile parses a settings file. It stops one byte past maxFileSize, which is enough for parse to refuse the file.
func readFile(path string) (*jsonc.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

// parse reads the content of the settings file at path, in any of the forms that editors save.
func parse(path string, data []byte) (*jsonc.File, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d KB", path, maxFileSize>>10)
	}
	if _, err := text.Decode(data); err != nil {
		return nil, fmt.Errorf("%s is not Unicode text: save it as UTF-8", path)
	}
	return jsonc.NewFile(path, data)
}

// findFile parses the settings file in dir, or returns nil if there is none. Only a regular file is read, because the
// user did not name it, and a pipe or a device could block forever.
func findFile(dir string) (*jsonc.File, error) {
	path := filepath.Join(dir, FileName)
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return readFile(path)
}

// An assignment is a value given for a key, and where it was given.
type assignment struct {
	key   key
	value input
	file  string
	path  []string // the keys that lead to the value, as the file spells them
	where string   // "FILE:LINE: KEY"
}

// assignments lists what a file assigns, given the results of parse, readFile or findFile. It reports err, and the
// members that are not settings.
func (l *loader) assignments(file *jsonc.File, err error) []assignment {
	if err != nil {
		l.problems.Add("%v", err)
	}
	if file == nil {
		return nil
	}
	l.settings.Files = text.AppendNew(l.settings.Files, file.Path)
	return l.assignmentsIn(file, file.Root.Value.(*hujson.Object))
}

// assignmentsIn lists what one object assigns. group is the path of keys that leads to the object.
func (l *loader) assignmentsIn(file *jsonc.File, object *hujson.Object, group ...string) (found []assignment) {
	content, seen := text.ToUTF8(file.Saved), map[string]bool{}
	for _, member := range object.Members {
		written := member.Name.Value.(hujson.Literal).String()
		// Pass over "$schema", a key that serves as a comment in plain JSON, and null.
		if strings.IndexAny(written, "$_/#") == 0 || member.Value.Value.Kind() == 'n' {
			continue
		}
		path := append(slices.Clip(group), written)
		name := strings.ToLower(strings.Join(path, "."))
		line := fmt.Sprintf("%s:%d", file.Path, 1+bytes.Count(content[:member.Name.StartOffset], []byte("\n")))
		where := line + ": " + name
		inner, isObject := member.Value.Value.(*hujson.Object)
		inGroup := slices.IndexFunc(l.keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") })
		switch k, unknown := lookUp(l.keys, strings.Join(path, ".")); {
		case inGroup >= 0 && isObject:
			found = append(found, l.assignmentsIn(file, inner, path...)...)
		case inGroup >= 0:
			l.problems.Add("%s must be an object, with keys such as %q", where, l.keys[inGroup].name[len(name)+1:])
		case unknown != nil:
			l.settings.Remarks.Add("%s: %s is ignored; %s", line, unknown.Message, unknown.Hint)
		default:
			if seen[name] {
				l.settings.Remarks.Add("%s is given twice", where)
			}
			seen[name] = true
			value := inputOf(member.Value, filepath.Dir(file.Path))
			if member.Value.Value.Kind() != '"' || strings.TrimSpace(value.text) != "" {
				found = append(found, assignment{k, value, file.Path, path, where})
			}
		}
	}
	return found
}
