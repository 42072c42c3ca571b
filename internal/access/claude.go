package access

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// ClaudeDir is the folder of the user's Claude Code settings, or "" if there is no home.
func ClaudeDir() string {
	home, err := os.UserHomeDir()
	if err == nil {
		home = filepath.Join(home, ".claude")
	}
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home)
}

// managedDir holds the settings that an administrator gives Claude Code.
var managedDir = cmp.Or(map[string]string{
	"darwin":  "/Library/Application Support/ClaudeCode",
	"windows": `C:\Program Files\ClaudeCode`,
}[runtime.GOOS], "/etc/claude-code")

// A claudeSettings is what one of Claude Code's settings files says about reading.
type claudeSettings struct {
	file string
	// base is what a pattern such as /docs starts from. It is "" for the folder that Claude works in.
	base string

	// The elements are of any type because Claude Code passes over those that are not strings.
	Permissions struct{ Deny, Ask []any }
	Sandbox     struct {
		Filesystem struct{ DenyRead, AllowRead []string }
	}
}

// userClaudeFiles returns the managed settings files and the user's own.
func userClaudeFiles() []string {
	// Glob fails only on a bad pattern.
	files, _ := filepath.Glob(filepath.Join(managedDir, "managed-settings.d", "*.json"))
	files = append(files, filepath.Join(managedDir, "managed-settings.json"))
	if dir := ClaudeDir(); dir != "" {
		files = append(files, filepath.Join(dir, "remote-settings.json"), filepath.Join(dir, "settings.json"))
	}
	return files
}

// readClaudeSettings reads some files, and the settings files of some projects.
func (r *Rules) readClaudeSettings(ctx context.Context, files []string, projects ...string) ([]claudeSettings, error) {
	for _, dir := range projects {
		dir = filepath.Join(dir, ".claude")
		files = append(files, filepath.Join(dir, "settings.json"), filepath.Join(dir, "settings.local.json"))
	}
	var all []claudeSettings
	for _, file := range files {
		data, found, err := r.read(ctx, file)
		if err != nil {
			return nil, err
		}
		if !found {
			continue
		}
		settings := claudeSettings{file: file}
		if file == filepath.Join(ClaudeDir(), "settings.json") {
			settings.base = paths.Real(ClaudeDir())
		}
		// The parser's message is dropped because it may quote the file, which often holds keys.
		if jsonc.Unmarshal(data, &settings) != nil {
			return nil, fmt.Errorf("%s is not valid JSON, or its permissions or sandbox paths are not lists", file)
		}
		all = append(all, settings)
	}
	return all, nil
}

// claudeLists returns what some settings hide when Claude works in each of dirs. A Read rule hides a file whether it
// denies it or asks about it, because nobody is there to be asked.
//
// The sandbox's denyRead often names the whole home folder, and allowRead then reopens the project. So, as in Claude
// Code, the entry nearest to a file decides. The allowRead of other settings counts too.
func claudeLists(settings, others []claudeSettings, dirs []string) (lists []*patternList) {
	for _, s := range settings {
		list := func(key string) *patternList {
			added := newList("is denied to Claude Code by "+s.file, "to send it, take it out of "+key+" in that file")
			lists = append(lists, added)
			return added
		}
		for _, dir := range dirs {
			list("permissions.deny").addClaudeRules(readRules(s.Permissions.Deny), s.base, dir)
			list("permissions.ask").addClaudeRules(readRules(s.Permissions.Ask), s.base, dir)
		}
		if len(s.Sandbox.Filesystem.DenyRead) == 0 {
			continue
		}
		sandbox := list("sandbox.filesystem.denyRead")
		sandbox.reopens = true
		for _, dir := range dirs {
			for _, allowing := range slices.Concat(settings, others) {
				sandbox.addClaudeRules(sandboxRules("!", allowing.reopens(s)), allowing.base, dir)
			}
		}
		// Denials are added last, so that denyRead wins where both lists name the same path.
		for _, dir := range dirs {
			sandbox.addClaudeRules(sandboxRules("", s.Sandbox.Filesystem.DenyRead), "", dir)
		}
	}
	return slices.DeleteFunc(lists, func(l *patternList) bool { return len(l.patterns) == 0 })
}

// reopens returns the entries of allowRead that count against the denyRead of some settings. A project can reopen its
// own folder as a whole, but nothing else that another file denies.
func (s claudeSettings) reopens(denying claudeSettings) []string {
	entries := s.Sandbox.Filesystem.AllowRead
	if s.file == denying.file || slices.Contains(userClaudeFiles(), s.file) {
		return entries
	}
	return text.Filter(entries, func(entry string) bool { return filepath.Clean(entry) == "." })
}

var unescapeRule = strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`)

// readRules returns the patterns of those permission rules that concern the Read tool.
func readRules(rules []any) (patterns []string) {
	for _, entry := range rules {
		rule, _ := entry.(string)
		rule = strings.TrimSpace(rule)
		if rule == "*" || rule == "Read" || rule == "Read(*)" {
			rule = "Read(//**)"
		}
		glob, isRead := strings.CutPrefix(rule, "Read(")
		if glob = strings.TrimSpace(strings.TrimSuffix(glob, ")")); isRead && glob != "" {
			patterns = append(patterns, unescapeRule.Replace(glob))
		}
	}
	return patterns
}

// sandboxRules spells the sandbox's paths as the patterns of Read rules, each after a prefix. One slash starts an
// absolute path in the sandbox of today's Claude Code and a relative one in older releases, so it is read both ways.
func sandboxRules(prefix string, entries []string) (patterns []string) {
	for _, entry := range entries {
		switch {
		case entry == "":
		case entry == "~", strings.HasPrefix(entry, "~/"):
			patterns = append(patterns, prefix+"~/"+entry[1:])
		case strings.HasPrefix(entry, "/") && prefix == "":
			patterns = append(patterns, "/"+entry, entry)
		default:
			patterns = append(patterns, prefix+"/"+entry)
		}
	}
	return patterns
}

// addClaudeRules adds patterns as Claude Code reads them when it works in dir. They are those of .gitignore, except
// that x/** means x, and that they may start with // for the top of the disk, ~/ for the home folder or / for base.
func (l *patternList) addClaudeRules(globs []string, base, dir string) {
	for _, glob := range globs {
		var p pattern
		glob, p.negated = strings.CutPrefix(glob, "!")
		from, anchored := dir, true
		switch {
		case strings.HasPrefix(glob, "//"):
			from = "/"
		case strings.HasPrefix(glob, "~/"):
			from, glob = paths.Home(), glob[1:]
		case strings.HasPrefix(glob, "/"):
			from = cmp.Or(base, dir)
		default:
			glob, anchored = strings.TrimPrefix(glob, "./"), false
		}
		glob, p.dirOnly = strings.CutSuffix(strings.TrimSuffix(glob, "/**"), "/")
		if glob = strings.TrimLeft(glob, "/"); !anchored && !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		l.add(p, from, glob)
		// Files are judged by their real paths, and a pattern may name them through a symlink.
		literal, rest := doublestar.SplitPattern(glob)
		literal = filepath.Join(from, literal)
		if target := paths.Real(filepath.Join(from, glob)); target != "" && anchored {
			l.add(p, target, "")
		} else if target := paths.Real(literal); target != "" && target != literal {
			l.add(p, target, rest)
		}
	}
}
