package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

const shortestSecret = 32

// written is a value as a file or a variable gives it.
type written struct {
	text   string
	list   []string
	isList bool
	object []byte // as standard JSON
	dir    string // what a relative path starts from; "" for the working folder
}

// names returns the list, or else the text split at commas and spaces.
func (w written) names() []string {
	if w.isList {
		return w.list
	}
	return strings.Fields(strings.ReplaceAll(w.text, ",", " "))
}

// parse returns w as the type of k's field. An error completes "KEY must be ...".
func (k key) parse(w written) (any, error) {
	switch current := k.field.Interface().(type) {
	case alwaysOn:
		return alwaysOn(true), nil
	case Providers:
		providers := current.only(w.names())
		if w.object != nil {
			decoder := json.NewDecoder(bytes.NewReader(w.object))
			decoder.DisallowUnknownFields()
			if decoder.Decode(&providers) != nil {
				return nil, errProviderForm
			}
		}
		return providers, providers.check()
	}
	if w.object != nil {
		return nil, errors.New("a plain value or a list, not an object")
	}
	switch k.field.Interface().(type) {
	case Moments:
		names := w.names()
		if len(names) == 1 && strings.EqualFold(names[0], "none") {
			return Moments{}, nil
		}
		moments, err := k.parseEach(names)
		return Moments(moments), err
	case Patterns:
		if !w.isList {
			w.list = []string{w.text}
		}
		return parsePatterns(w.list)
	case []string:
		return k.parseEach(w.names())
	}
	if w.isList {
		return nil, errors.New("one value, not a list")
	}
	text := strings.TrimSpace(w.text)
	switch k.field.Interface().(type) {
	case bool:
		return parseBool(text)
	case int:
		n, err := k.parseNumber(text, "a whole number")
		if err == nil && n != math.Trunc(n) {
			err = mismatch("a whole number", text)
		}
		return int(n), err
	case *float64:
		n, err := k.parseNumber(text, "a number")
		return &n, err
	case Duration:
		if d, err := time.ParseDuration(text); err == nil && k.inRange(d.Seconds()) {
			return Duration{d}, nil
		}
		seconds, err := k.parseNumber(text, `a time, such as 2.5 or "90s", in seconds`)
		return Duration{time.Duration(math.Round(seconds * float64(time.Second)))}, err
	}
	return k.parseText(text, w.dir)
}

func (k key) parseEach(names []string) ([]string, error) {
	parsed := []string{}
	for _, name := range names {
		name, err := k.parseText(name, "")
		if err != nil {
			return nil, err
		}
		if !slices.Contains(parsed, name) {
			parsed = append(parsed, name)
		}
	}
	return parsed, nil
}

func mismatch(want, got string) error { return fmt.Errorf("%s, not %.60q", want, got) }

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1", "y", "t", "enabled":
		return true, nil
	case "false", "no", "off", "0", "n", "f", "disabled":
		return false, nil
	}
	return false, mismatch("true or false", text)
}

func (k key) parseNumber(text, want string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !k.inRange(n) {
		return 0, mismatch(want+" from "+strings.Replace(k.valid, "..", " to ", 1), text)
	}
	return n, nil
}

func (k key) inRange(n float64) bool {
	low, high, _ := strings.Cut(k.valid, "..")
	least, _ := strconv.ParseFloat(low, 64)
	most, _ := strconv.ParseFloat(high, 64)
	return least <= n && n <= most
}

func (k key) parseText(text, dir string) (string, error) {
	switch k.valid {
	case "":
		return text, nil
	case "model":
		return parseModel(text)
	case "path":
		return absolute(text, dir)
	case "secret":
		if utf8.RuneCountInString(text) < shortestSecret {
			return "", fmt.Errorf("at least %d characters, such as the output of `openssl rand -hex 32`", shortestSecret)
		}
		return text, nil
	}
	choices := strings.Split(k.valid, "|")
	if choice := strings.ToLower(text); slices.Contains(choices, choice) {
		return choice, nil
	}
	return "", mismatch("one of "+strings.Join(choices, ", "), text)
}

func parseModel(name string) (string, error) {
	model, ok := llm.ParseModel(name)
	if !ok {
		return "", mismatch(`a model's name, such as "flash" or "gemini-2.5-pro"`, name)
	}
	return model, nil
}

func parsePatterns(patterns []string) (Patterns, error) {
	for _, pattern := range patterns {
		if strings.TrimSpace(pattern) == "" {
			return nil, errors.New("regular expressions, of which none is blank")
		}
		if strings.Contains(pattern, "\b") {
			return nil, errors.New(`regular expressions with each backslash doubled: to JSON, \b is a backspace`)
		}
		if _, err := syntax.Parse(pattern, syntax.Perl); err != nil {
			return nil, fmt.Errorf("regular expressions in RE2 syntax (%.200s)", err.Error())
		}
	}
	return patterns, nil
}

func absolute(path, dir string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("a path without ~, since %w", err)
		}
		path = filepath.Join(home, path[1:])
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}
