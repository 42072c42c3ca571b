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

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// one returns a setting that holds a single value.
func one[T any](value T, parse func(string) (T, error)) Setting[T] {
	return Setting[T]{Value: value, parse: func(in input, current T) (T, error) {
		s, err := in.single()
		if err != nil {
			return current, err
		}
		return parse(s)
	}}
}

// list returns a setting that holds a list of names.
func list(value []string, parse func(string) (string, error)) Setting[[]string] {
	return Setting[[]string]{Value: value, parse: func(in input, _ []string) ([]string, error) {
		items, err := in.items(splitNames)
		if err != nil {
			return nil, err
		}
		names := []string{}
		for _, item := range items {
			name, err := parse(item)
			if err != nil {
				return nil, err
			}
			// AppendNew leaves out "", which is what "none" is parsed as.
			names = text.AppendNew(names, name)
		}
		return names, nil
	}}
}

func mismatch(want, got string) error { return fmt.Errorf("%s, not %.60q", want, got) }

func anyText(s string) (string, error) { return s, nil }

// between is a range of numbers, which includes its ends.
type between struct{ least, most float64 }

func (b between) holds(n float64) bool { return b.least <= n && n <= b.most }

func (b between) parse(s, want string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || !b.holds(n) {
		return 0, mismatch(fmt.Sprintf("%s from %g to %.0f", want, b.least, b.most), s)
	}
	return n, nil
}

func (b between) whole(s string) (int, error) {
	n, err := b.parse(s, "a whole number")
	if n != math.Trunc(n) {
		return 0, mismatch("a whole number", s)
	}
	return int(n), err
}

func (b between) number(s string) (*float64, error) {
	n, err := b.parse(s, "a number")
	return &n, err
}

func (b between) seconds(s string) (time.Duration, error) {
	d, ok := ParseDuration(s)
	if !ok || !b.holds(d.Seconds()) {
		return 0, mismatch(fmt.Sprintf(`a time, such as 2.5 or "90s", in seconds from %g to %.0f`, b.least, b.most), s)
	}
	return d, nil
}

// ParseDuration reads a number of seconds, a number of days such as "2d", or a Go duration such as "1h30m".
func ParseDuration(s string) (d time.Duration, ok bool) {
	number, inDays := strings.CutSuffix(s, "d")
	if count, err := strconv.ParseFloat(number, 64); err == nil && inDays {
		s = fmt.Sprintf("%fh", 24*count)
	} else if err == nil {
		s = fmt.Sprintf("%fs", count)
	}
	d, err := time.ParseDuration(s)
	return d, err == nil
}

func choice(choices ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		if lower := strings.ToLower(s); slices.Contains(choices, lower) {
			return lower, nil
		}
		return "", mismatch("one of "+strings.Join(choices, ", "), s)
	}
}

// moments are the names in internal/autoconsult/moments.go. All are on by default.
var moments = []string{"doubt", "stuck", "plan", "work"}

func moment(s string) (string, error) {
	if strings.EqualFold(s, "none") {
		return "", nil
	}
	return choice(moments...)(s)
}

func modelName(s string) (string, error) {
	model, ok := llm.ParseModel(s)
	if !ok {
		return "", mismatch(`a model's name, such as "flash" or "gemini-2.5-pro"`, s)
	}
	return model, nil
}

// alwaysOn accepts any value: Gemini's confinement cannot be turned off.
func alwaysOn(input, bool) (bool, error) { return true, nil }

func addPatterns(in input, current Patterns) (Patterns, error) {
	patterns, err := in.items(func(s string) []string { return []string{s} })
	if err != nil {
		return nil, err
	}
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
	return text.AppendNew(current, patterns...), nil
}

func absolutePath(in input, _ string) (string, error) {
	path, err := in.single()
	if err != nil {
		return "", err
	}
	if path == "~" || text.HasAnyPrefix(path, "~/", `~\`) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("a path without ~, since %w", err)
		}
		path = filepath.Join(home, path[1:])
	}
	return filepath.Abs(paths.From(in.dir, path))
}

// onOff reads a value that is on or off. Its error completes "KEY must be ...".
func onOff(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1", "y", "t", "enabled":
		return true, nil
	case "false", "no", "off", "0", "n", "f", "disabled":
		return false, nil
	}
	return false, mismatch("true or false", s)
}
