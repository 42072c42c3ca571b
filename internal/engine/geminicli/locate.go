package geminicli

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const (
	cliName    = "gemini"
	cliPackage = "@google/gemini-cli"
	oldestNode = "20"
)

//go:embed pinned-version.txt
var pinnedVersion string

// PinnedVersion is the CLI release that the tests run and the start script installs.
func PinnedVersion() string { return strings.TrimSpace(pinnedVersion) }

// Program is an installed Gemini CLI and the way to start it.
type Program struct {
	Path     string   // the CLI as found
	Argv     []string // what to exec, before our flags
	PathDirs []string // to put in front of the child's PATH, so that it finds node
	Version  string   // from its package.json; "" if unknown
}

// Locate finds the program that command names, and a node to run it, without
// starting either. Desktop clients pass a bare PATH, so it also looks where
// installers put things. It never looks in the working folder, which belongs to
// the project. Its errors are of kind "cli_not_found" or "node_not_found".
func Locate(command string, getenv func(string) string) (Program, error) {
	return machine{goos: runtime.GOOS, getenv: getenv, root: "/"}.locate(command)
}

func (m machine) locate(command string) (Program, error) {
	name, args, err := m.splitCommand(cmp.Or(strings.TrimSpace(command), cliName))
	if err != nil {
		return Program{}, err
	}
	path, err := m.findCLI(name)
	if err != nil {
		return Program{}, err
	}
	program := Program{Path: path, Argv: []string{path}, Version: m.versionOf(path)}
	node, nodeErr := m.findNode(filepath.Dir(path))
	if nodeErr == nil {
		program.PathDirs = []string{filepath.Dir(node)}
	}
	switch script := m.nodeScript(path); {
	case script != "" && nodeErr != nil:
		return program, nodeErr
	case script != "":
		program.Argv = []string{node, script}
	case m.isBatch(path):
		// Without "call", cmd.exe strips the quotes from a path with spaces.
		program.Argv = []string{cmp.Or(m.getenv("ComSpec"), `C:\Windows\System32\cmd.exe`), "/d", "/c", "call", path}
	}
	program.Argv = append(program.Argv, args...)
	return program, nil
}

func (m machine) findCLI(name string) (string, error) {
	if strings.ContainsAny(name, `/\`) {
		if path := m.runnable(name); path != "" {
			return path, nil
		}
		return "", commandError(fmt.Sprintf("%s is not the absolute path of a program", name))
	}
	found := ""
	for found = range m.programs(name) {
		break
	}
	if name != cliName {
		if found == "" {
			return "", commandError(fmt.Sprintf("%s is not on PATH", name))
		}
		return found, nil
	}
	// The start script installs the pinned release when the user's own is older.
	cached := m.runnable(filepath.Join(m.cacheDir(), "gemini-consult", "cli", PinnedVersion(), "node_modules", ".bin", cliName))
	if found == "" || cached != "" && releasedBefore(m.versionOf(found), PinnedVersion()) {
		found = cached
	}
	if found == "" {
		return "", fault.New(fault.CLINotFound, "the Gemini CLI is not installed: there is no gemini on PATH or where npm, pnpm or bun put it",
			"run `npm install -g "+cliPackage+"`, or set GEMINI_CLI_COMMAND to its absolute path")
	}
	return found, nil
}

func commandError(problem string) error {
	return fault.New(fault.CLINotFound, "cli_command: "+problem,
		"set cli_command or GEMINI_CLI_COMMAND to the Gemini CLI's absolute path, or remove it to have the CLI looked for")
}

// findNode prefers the node beside the CLI, which is the one that installed it.
func (m machine) findNode(beside string) (string, error) {
	problem := "node is not on PATH or where its installers put it"
	for node := range m.programs("node", beside) {
		resolved, _ := filepath.EvalSymlinks(node)
		version := nodeFolderVersion(filepath.Dir(resolved))
		if !releasedBefore(version, oldestNode) {
			return node, nil
		}
		problem = fmt.Sprintf("%s is version %s", node, version)
	}
	return "", fault.New(fault.NodeNotFound, "the Gemini CLI needs Node.js "+oldestNode+" or newer, but "+problem,
		"install Node.js from https://nodejs.org, or add its folder to PATH")
}

var shimScript = regexp.MustCompile(`"(?:%~?dp0%?\\|\$basedir/)([^"]+\.[cm]?js)"`)

// nodeScript returns the script behind path that is to be run by whichever node
// is at hand, or "" if path brings its own way to run.
func (m machine) nodeScript(path string) string {
	if isJavaScript(path) {
		return path
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 16<<10)) // what cannot be read is reported when it is run
	// The shims of npm, pnpm and yarn name the script relative to their own folder.
	if match := shimScript.FindSubmatch(head); match != nil {
		return filepath.Join(filepath.Dir(path), strings.ReplaceAll(string(match[1]), `\`, "/"))
	}
	line, _, _ := strings.Cut(string(head), "\n")
	if words := strings.Fields(line); strings.HasPrefix(line, "#!/usr/bin/env") && slices.Contains(words, "node") {
		script, _ := filepath.EvalSymlinks(path)
		return script
	}
	return ""
}

// versionOf reads the version of the npm package that path runs.
func (m machine) versionOf(path string) string {
	script, err := filepath.EvalSymlinks(cmp.Or(m.nodeScript(path), path))
	if err != nil {
		return ""
	}
	var manifest struct{ Name, Version string }
	data, err := os.ReadFile(filepath.Join(filepath.Dir(script), "..", "package.json"))
	if err != nil || json.Unmarshal(data, &manifest) != nil || manifest.Name != cliPackage {
		return ""
	}
	return manifest.Version
}

// splitCommand separates the program from its arguments. No shell is involved:
// quotes group words, and a backslash is an escape only outside Windows.
func (m machine) splitCommand(command string) (name string, args []string, err error) {
	// An unquoted path may hold spaces: the longest start that names a program wins.
	for end := len(command); end > 0; end = strings.LastIndexByte(command[:end], ' ') {
		if m.runnable(command[:end]) != "" {
			args, err = m.splitWords(command[end:])
			return command[:end], args, err
		}
	}
	words, err := m.splitWords(command)
	if err != nil {
		return "", nil, err
	}
	if len(words) == 0 {
		return "", nil, commandError("it names no program")
	}
	return words[0], words[1:], nil
}

func (m machine) splitWords(text string) ([]string, error) {
	var (
		words   []string
		word    strings.Builder
		quote   rune
		inWord  bool
		escaped bool
	)
	for _, r := range text + " " {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'' && !m.windows():
			escaped, inWord = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote == 0 && (r == ' ' || r == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteRune(r)
			inWord = true
		}
	}
	if inWord {
		return nil, commandError("it ends inside a quote or an escape")
	}
	return words, nil
}
