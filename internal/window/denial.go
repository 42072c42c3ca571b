package window

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tailscale/hujson"
	"golang.org/x/text/unicode/norm"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A claudeSettings is what one of Claude Code's settings files denies to its Read tool.
type claudeSettings struct {
	file     string
	patterns []string
	// base is what a pattern such as /docs starts from; "" for the working folder.
	base string
}

// projectSettings are the names of Claude Code's settings files in a project.
var projectSettings = []string{".claude/settings.json", ".claude/settings.local.json"}

// ClaudeDir is the folder of the user's Claude Code settings, or "" if there is no home.
func ClaudeDir() string {
	home, err := os.UserHomeDir()
	if err == nil {
		home = filepath.Join(home, ".claude")
	}
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home)
}

// managedDir holds the settings that an administrator gives Claude Code.
var managedDir = func() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode"
	case "windows":
		return `C:\Program Files\ClaudeCode`
	}
	return "/etc/claude-code"
}

// machineSettings reads the managed settings and the user's, which hold in every project.
func (c *checkout) machineSettings(ctx context.Context) ([]claudeSettings, error) {
	files, _ := filepath.Glob(filepath.Join(managedDir(), "managed-settings.d", "*.json")) // the pattern is valid
	files = append(files, filepath.Join(managedDir(), "managed-settings.json"))
	user := filepath.Join(ClaudeDir(), "settings.json")
	if ClaudeDir() != "" {
		files = append(files, filepath.Join(ClaudeDir(), "remote-settings.json"), user)
	}
	var all []claudeSettings
	for _, file := range files {
		settings, err := c.readClaudeSettings(ctx, file)
		if err != nil {
			return nil, err
		}
		if file == user {
			settings.base = resolved(ClaudeDir())
		}
		all = append(all, settings)
	}
	return all, nil
}

func (c *checkout) readClaudeSettings(ctx context.Context, file string) (claudeSettings, error) {
	settings := claudeSettings{file: file}
	data, err := c.read(ctx, file)
	if err != nil || strings.TrimSpace(string(data)) == "" {
		return settings, err
	}
	var content struct{ Permissions struct{ Deny []any } }
	if !decodeSettings(data, &content) {
		return settings, fmt.Errorf("%s is not valid JSON, or its permissions.deny is not a list", file)
	}
	unescape := strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`)
	for _, entry := range content.Permissions.Deny {
		rule, _ := entry.(string) // Claude Code too passes over other values
		rule = strings.TrimSpace(rule)
		if rule == "*" || rule == "Read" || rule == "Read(*)" {
			rule = "Read(//**)"
		}
		pattern, isRead := strings.CutPrefix(rule, "Read(")
		if pattern = strings.TrimSpace(strings.TrimSuffix(pattern, ")")); isRead && pattern != "" {
			settings.patterns = append(settings.patterns, unescape.Replace(pattern))
		}
	}
	return settings, nil
}

// decodeSettings reads JSON with comments. It gives no reason for a failure,
// because the parser's message may quote the file, which often holds keys.
func decodeSettings(data []byte, into any) bool {
	data, err := hujson.Standardize(append(data, '\n'))
	return err == nil && json.Unmarshal(data, into) == nil
}

// A denyList is the patterns of one file, as they apply in one working folder.
type denyList struct {
	file  string
	rules []denyRule
}

type denyRule struct {
	glob             string // absolute, in the form of patternPath
	last             string // the glob's last element, which rules out most paths cheaply
	dirOnly, negated bool
}

// from reads the patterns as Claude Code does in the working folder dir. They
// are those of .gitignore, but for how they start, and that x/** is read as x.
func (s claudeSettings) from(dir string) denyList {
	list := denyList{file: s.file}
	for _, pattern := range s.patterns {
		var rule denyRule
		pattern, rule.negated = strings.CutPrefix(pattern, "!")
		base, anchored := dir, true
		switch {
		case strings.HasPrefix(pattern, "//"):
			base = "/"
		case strings.HasPrefix(pattern, "~/"):
			home, _ := os.UserHomeDir()
			base, pattern = resolved(home), pattern[1:]
		case strings.HasPrefix(pattern, "/"):
			base = cmp.Or(s.base, dir)
		default:
			pattern, anchored = strings.TrimPrefix(pattern, "./"), false
		}
		pattern, rule.dirOnly = strings.CutSuffix(strings.TrimSuffix(pattern, "/**"), "/")
		pattern = cmp.Or(strings.TrimLeft(pattern, "/"), "*")
		if !anchored && !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		// Files are judged by their real paths, and a pattern may name them through a link.
		literal, rest := doublestar.SplitPattern(pattern)
		linked := filepath.Join(base, literal)
		if target := resolved(filepath.Join(linked, rest)); target != filepath.Join(linked, rest) && anchored {
			list.add(rule, filepath.Dir(target), escapeGlob(filepath.Base(target)))
		} else if target := resolved(linked); target != linked {
			list.add(rule, target, rest)
		}
		list.add(rule, base, pattern)
	}
	return list
}

func (l *denyList) add(rule denyRule, base, pattern string) {
	// Braces are plain characters to Claude Code, as is a bracket that is never closed.
	glob := strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(pattern)
	if !doublestar.ValidatePattern(glob) {
		glob = escapeGlob(pattern)
	}
	rule.glob = path.Join(escapeGlob(patternPath(base)), fold(glob))
	rule.last = path.Base(rule.glob)
	l.rules = append(l.rules, rule)
}

// denies judges one path by itself. As in .gitignore, the last rule that matches decides.
func (l denyList) denies(file string, isDir bool) (denied bool) {
	for _, rule := range l.rules {
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.last, path.Base(file)) && doublestar.MatchUnvalidated(rule.glob, file) {
			denied = !rule.negated
		}
	}
	return denied
}

// patternPath spells an absolute path as patterns do.
func patternPath(file string) string {
	if runtime.GOOS == "windows" {
		return windowsPatternPath(file)
	}
	return fold(file)
}

// windowsPatternPath gives /c/users for C:\Users, and /host/share for \\host\share, with or without a
// device prefix. The result is clean, or no rule's glob would match it.
func windowsPatternPath(file string) string {
	file = fold(strings.ReplaceAll(file, `\`, "/"))
	if text.HasAnyPrefix(file, "//?/", "//./", "/??/") {
		file = strings.TrimPrefix(file[len("//?/"):], "unc/")
	}
	if len(file) > 1 && file[1] == ':' {
		file = file[:1] + file[2:]
	}
	return path.Clean("/" + file)
}

// fold gives one spelling to names that differ only in case, or in how their accents are stored.
func fold(name string) string { return norm.NFC.String(strings.ToLower(name)) }

func escapeGlob(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(name)
}

// resolved returns the real path of file if it exists, and otherwise file.
func resolved(file string) string {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		return target
	}
	return file
}
