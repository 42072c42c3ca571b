// Package jsonc reads and edits settings files: JSON that may have comments and trailing commas.
package jsonc

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tailscale/hujson"
)

// maxContainers bounds how deeply the parser can be made to recurse.
const maxContainers = 50_000

// Parse reads UTF-8 text, and keeps its comments and layout.
func Parse(data []byte) (hujson.Value, error) {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxContainers {
		return hujson.Value{}, errors.New("it has more than 50,000 objects and lists")
	}
	if lastLine := data[bytes.LastIndexByte(data, '\n')+1:]; !bytes.Contains(lastLine, []byte("//")) {
		return hujson.Parse(data)
	}
	// hujson needs a comment on the last line to be ended, so a line break is added and then taken off again.
	value, err := hujson.Parse(append(slices.Clip(data), '\n'))
	value.AfterExtra = bytes.TrimSuffix(value.AfterExtra, []byte("\n"))
	return value, err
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
