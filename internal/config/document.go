package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxFileSize is far more than any settings need.
const maxFileSize = 64 << 10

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

// A document is a parsed settings file.
type document struct {
	Path string
	text []byte
	Root *hujson.Object
}

// parse reads the content of the file at path, in any of the forms that editors save.
func parse(path string, data []byte) (document, error) {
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
	data = []byte(content)
	value, err := jsonc.Parse(data)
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

// line returns "FILE:LINE" for a member of one of the document's objects.
func (d document) line(member hujson.ObjectMember) string {
	return fmt.Sprintf("%s:%d", d.Path, 1+bytes.Count(d.text[:member.Name.StartOffset], []byte("\n")))
}
