package config

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// A Setting is a value, and the rule for reading it from a file or a variable.
type Setting[T any] struct {
	Value T

	// parse's error completes the sentence "KEY must be ...".
	parse func(in input, current T) (T, error)
	// direction is nil if a project may not set the value.
	direction direction[T]
	origin
}

// origin is what Load knows of a setting beside its value.
type origin struct {
	given       bool // by any source, the project too
	setBy       layer
	variableErr error
}

// layer is where the user set a key: below the project's file, or above it.
type layer int

const (
	notByUser layer = iota
	userFile
	override
)

// Decode implements envconfig.Decoder. It keeps an error for Load to report,
// because envconfig would stop there and leave the other variables unread.
func (s *Setting[T]) Decode(value string) error {
	if gemini.ValueOf(value) != "" {
		s.variableErr = s.set(input{text: value}, override)
	}
	return nil
}

// set leaves s unchanged if in is not valid.
func (s *Setting[T]) set(in input, by layer) error {
	value, err := s.parse(in, s.Value)
	if err != nil {
		return err
	}
	s.Value, s.given = value, true
	s.setBy = max(s.setBy, by)
	return nil
}

func (s *Setting[T]) state() (any, origin) { return s.Value, s.origin }

// MarshalJSON writes only the value, and a duration as seconds.
func (s Setting[T]) MarshalJSON() ([]byte, error) {
	if d, ok := any(s.Value).(time.Duration); ok {
		return json.Marshal(d.Seconds())
	}
	return json.Marshal(s.Value)
}

// IsZero serves the omitzero option of encoding/json.
func (s Setting[T]) IsZero() bool { return reflect.ValueOf(s.Value).IsZero() }

// input is a value as a file or a variable gives it.
type input struct {
	text   string
	list   []byte // as standard JSON, in place of text
	object []byte // likewise
	dir    string // what a relative path starts from; "" for the working folder
}

// single returns the text of an input that must be one value.
func (in input) single() (string, error) {
	switch {
	case in.list != nil:
		return "", errors.New("one value, not a list")
	case in.object != nil:
		return "", errors.New("a plain value or a list, not an object")
	}
	return strings.TrimSpace(in.text), nil
}

// items returns the members of a list, or else what split makes of the text.
func (in input) items(split func(string) []string) ([]string, error) {
	if in.list == nil && in.object == nil {
		return split(in.text), nil
	}
	var items []string
	if json.Unmarshal(in.list, &items) != nil {
		return nil, errors.New("a plain value or a list of strings")
	}
	return items, nil
}

func splitNames(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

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
