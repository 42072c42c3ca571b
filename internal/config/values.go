package config

import (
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

	"github.com/geminiconsult/gemini-consult/consult"
)

const shortestSecret = 32

// written is a value as a file or a variable gives it.
type written struct {
	text   string
	list   []string
	isList bool
	dir    string // what a relative path starts from; "" for the working folder
}

// parse returns w as the type of k's field. An error completes "KEY must be ...".
func (k key) parse(w written) (any, error) {
	switch k.field.Interface().(type) {
	case alwaysOn:
		return alwaysOn(true), nil
	case Patterns:
		if !w.isList {
			w.list = []string{w.text}
		}
		return parsePatterns(w.list)
	case []string:
		if !w.isList {
			w.list = strings.FieldsFunc(w.text, func(r rune) bool { return r == ',' || r == ' ' })
		}
		for _, model := range w.list {
			if err := checkModel(model); err != nil {
				return nil, err
			}
		}
		return w.list, nil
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
		return text, checkModel(text)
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

func checkModel(name string) error {
	if !consult.IsModelName(name) {
		return mismatch(`a model's name, such as "flash" or "gemini-2.5-pro"`, name)
	}
	return nil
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
