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
	setBy       layer
	variableErr error
}

// A layer says where the user set a key. A project's file beats userFile, and override (--config or a variable) beats
// a project's file.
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
	s.Value, s.setBy = value, by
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
	text string
	json []byte // a list or an object, in place of text
	dir  string // what a relative path starts from; "" for the working folder
}

// single returns the text of an input that must be one value.
func (in input) single() (string, error) {
	if in.json != nil {
		return "", errors.New("one value, not a list or an object")
	}
	return strings.TrimSpace(in.text), nil
}

// items returns the members of a list, or else what split makes of the text.
func (in input) items(split func(string) []string) ([]string, error) {
	if in.json == nil {
		return split(in.text), nil
	}
	var items []string
	if json.Unmarshal(in.json, &items) != nil {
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
	return input{json: value.Pack()}
}
