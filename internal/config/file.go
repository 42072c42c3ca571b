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

// readFile stops one byte past maxFileSize, which is enough for parse to refuse the file.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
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

// findFile parses the settings file in dir. It returns nil if there is none, or after reporting an error. Only a
// regular file is read, because the user did not name it, and a pipe or a device could block forever.
func (l *loader) findFile(dir string) *jsonc.File {
	path := filepath.Join(dir, FileName)
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !info.Mode().IsRegular():
		l.fail(fmt.Errorf("%s is not a regular file", path))
		return nil
	}
	return l.openFile(path)
}

// openFile returns nil after reporting an error, and so does parseFile.
func (l *loader) openFile(path string) *jsonc.File {
	data, err := readFile(path)
	if err != nil {
		l.fail(err)
		return nil
	}
	return l.parseFile(path, data)
}

func (l *loader) parseFile(path string, data []byte) *jsonc.File {
	file, err := parse(path, data)
	if err != nil {
		l.fail(err)
	}
	return file
}

// An assignment is a value given for a key, and where it was given.
type assignment struct {
	key   key
	value input
	file  string
	where string // "FILE:LINE: KEY"
}

// assignments lists what a file, which may be nil, assigns. It reports the members that are not settings.
func (l *loader) assignments(file *jsonc.File) []assignment {
	if file == nil {
		return nil
	}
	l.settings.Files = text.AppendNew(l.settings.Files, file.Path)
	return l.assignmentsIn(file, file.Root.Value.(*hujson.Object), "")
}

func (l *loader) assignmentsIn(file *jsonc.File, object *hujson.Object, prefix string) []assignment {
	var found []assignment
	content, seen := text.ToUTF8(file.Saved), map[string]bool{}
	for _, member := range object.Members {
		written := member.Name.Value.(hujson.Literal).String()
		if strings.IndexAny(written, "$_/#") == 0 || member.Value.Value.Kind() == 'n' {
			continue // "$schema", a comment in plain JSON, or null
		}
		name := prefix + strings.ToLower(written)
		line := fmt.Sprintf("%s:%d", file.Path, 1+bytes.Count(content[:member.Name.StartOffset], []byte("\n")))
		where := line + ": " + name
		inner, isObject := member.Value.Value.(*hujson.Object)
		inGroup := slices.IndexFunc(l.keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") })
		switch k, unknown := lookUp(l.keys, prefix+written); {
		case inGroup >= 0 && isObject:
			found = append(found, l.assignmentsIn(file, inner, name+".")...)
		case inGroup >= 0:
			l.fail(fmt.Errorf("%s must be an object, with keys such as %q", where, l.keys[inGroup].name[len(name)+1:]))
		case unknown != nil:
			l.remark("%s: %s is ignored; %s", line, unknown.Message, unknown.Hint)
		default:
			if seen[name] {
				l.remark("%s is given twice", where)
			}
			seen[name] = true
			value := inputOf(member.Value, filepath.Dir(file.Path))
			if member.Value.Value.Kind() != '"' || strings.TrimSpace(value.text) != "" {
				found = append(found, assignment{k, value, file.Path, where})
			}
		}
	}
	return found
}
