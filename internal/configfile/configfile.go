// Package configfile reads the syntax of a settings file, and what one opts out
// of. Package config gives the other keys their meaning.
package configfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Name is the name of the user's and of a project's settings file.
const Name = "gemini-config.json"

// maxFileSize also bounds how deep the parser can be made to recurse.
const maxFileSize = 64 << 10

// Read reads just enough to tell that a file is too large.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// ReadFound reads a file that nobody named, so it must not wait on a pipe or a device.
func ReadFound(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return Read(path)
}

// A Document is a parsed settings file.
type Document struct {
	Path string
	text []byte
	Root *hujson.Object
}

// Parse reads the content of the file at path, in any of the forms that editors save.
func Parse(path string, data []byte) (Document, error) {
	if len(data) > maxFileSize {
		return Document{}, fmt.Errorf("%s is larger than %d KB", path, maxFileSize>>10)
	}
	content, err := text.Decode(data)
	if err != nil {
		return Document{}, fmt.Errorf("%s is not Unicode text: save it as UTF-8", path)
	}
	if strings.TrimSpace(content) == "" {
		content = "{}"
	}
	data = []byte(content + "\n") // hujson wants a last comment ended
	value, err := hujson.Parse(data)
	if err != nil {
		return Document{}, syntaxError(path, err)
	}
	root, ok := value.Value.(*hujson.Object)
	if !ok {
		return Document{}, fmt.Errorf(`%s must hold one object, such as {"timeout": 300}`, path)
	}
	return Document{path, data, root}, nil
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

// Line returns "FILE:LINE" for a member of one of the document's objects.
func (d Document) Line(member hujson.ObjectMember) string {
	return fmt.Sprintf("%s:%d", d.Path, 1+bytes.Count(d.text[:member.Name.StartOffset], []byte("\n")))
}

// Switch reads a value that is on or off. Its error completes "KEY must be ...".
func Switch(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1", "y", "t", "enabled":
		return true, nil
	case "false", "no", "off", "0", "n", "f", "disabled":
		return false, nil
	}
	return false, fmt.Errorf("true or false, not %.60q", s)
}
