// Package jsonc reads and edits settings files: JSON that may have comments and trailing commas.
package jsonc

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// maxContainers bounds how deeply the parser can be made to recurse.
const maxContainers = 50_000

// Parse reads UTF-8 text, and keeps its comments and layout. An error gives the place of the fault but does not quote
// the text there, because a settings file may hold a key.
func Parse(data []byte) (hujson.Value, error) {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxContainers {
		return hujson.Value{}, errors.New("it has more than 50,000 objects and lists")
	}
	// hujson needs a comment on the last line to be ended, so a line break is added and then taken off again.
	var added []byte
	if lastLine := data[bytes.LastIndexByte(data, '\n')+1:]; bytes.Contains(lastLine, []byte("//")) {
		added = []byte("\n")
	}
	value, err := hujson.Parse(slices.Concat(data, added))
	if err != nil {
		message := strings.TrimPrefix(err.Error(), "hujson: ")
		if place, _, found := strings.Cut(message, "invalid literal"); found {
			message = place + "not a JSON value (text needs double quotes, and each backslash in it doubled)"
		}
		return value, errors.New(message)
	}
	value.AfterExtra = bytes.TrimSuffix(value.AfterExtra, added)
	return value, nil
}

// Unmarshal is json.Unmarshal for such text. Blank text sets nothing.
func Unmarshal(data []byte, into any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	value, err := Parse(data)
	if err != nil {
		return err
	}
	value.Standardize()
	return json.Unmarshal(value.Pack(), into)
}
