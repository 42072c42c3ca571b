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
	"github.com/geminiconsult/gemini-consult/internal/text"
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
	Path    string   // the CLI as found
	Argv    []string // what to exec, before our flags
	NodeDir string   // to put in front of the child's PATH, so that it finds node; "" if there is no node
	Version string   // from its package.json; "" if unknown
}

// Locate finds the program that command names, and a node to run it, without
// starting either. Desktop clients pass a bare PATH, so it also looks where
// installers put things. It never looks in the working folder, which belongs to
// the project. Its errors are of kind "cli_not_found" or "node_not_found".
func Locate(command string, getenv func(string) string) (Program, error) {
	return locator{runtime.GOOS, getenv}.locate(command)
}

func (l locator) locate(command string) (Program, error) {
	words := l.splitCommand(cmp.Or(strings.TrimSpace(command), cliName))
	path, err := l.findCLI(words[0])
	if err != nil {
		return Program{}, err
	}
	program := Program{Path: path, Argv: []string{path}, Version: versionOf(path)}
	node, nodeErr := l.findNode(filepath.Dir(path))
	if nodeErr == nil {
		program.NodeDir = filepath.Dir(node)
	}
	switch script := nodeScript(path); {
	case script != "" && nodeErr != nil:
		return program, nodeErr
	case script != "":
		program.Argv = []string{node, script}
	case l.windows() && text.HasExtension(path, ".cmd .bat"):
		// Without "call", cmd.exe strips the quotes from a path with spaces.
		shell := cmp.Or(l.getenv("ComSpec"), `C:\Windows\System32\cmd.exe`)
		program.Argv = []string{shell, "/d", "/c", "call", path}
	}
	program.Argv = append(program.Argv, words[1:]...)
	return program, nil
}

// findCLI returns the program that name stands for: either a path, or a name to look for.
func (l locator) findCLI(name string) (string, error) {
	found := l.runnable(name)
	if !strings.ContainsAny(name, `/\`) {
		found = cmp.Or(l.programs(name)...)
	}
	if name == cliName {
		// The start script installs the pinned release when the user's own is older. Without a cache folder
		// this path is relative, and names no program.
		cache, _ := os.UserCacheDir()
		cached := l.runnable(filepath.Join(cache, "gemini-consult/cli", PinnedVersion(), "node_modules/.bin", name))
		if found == "" || cached != "" && releasedBefore(versionOf(found), PinnedVersion()) {
			found = cached
		}
	}
	switch {
	case found != "":
		return found, nil
	case name == cliName:
		return "", fault.New(fault.CLINotFound,
			"the Gemini CLI is not installed: there is no gemini on PATH or where its installers put it",
			"run `npm install -g "+cliPackage+"`, or set GEMINI_CLI_COMMAND to its absolute path")
	}
	return "", fault.New(fault.CLINotFound,
		"cli_command: "+name+" is not on PATH, and is not the absolute path of a program",
		"set cli_command or GEMINI_CLI_COMMAND to the Gemini CLI's absolute path, "+
			"or remove it to have the CLI looked for")
}

// findNode prefers the node beside the CLI, because that node installed the CLI.
func (l locator) findNode(beside string) (string, error) {
	problem := "node is not on PATH or where its installers put it"
	for _, node := range l.programs("node", beside) {
		resolved, _ := filepath.EvalSymlinks(node)
		version := folderVersion(filepath.Dir(resolved))
		if !releasedBefore(version, oldestNode) {
			return node, nil
		}
		problem = fmt.Sprintf("%s is version %s", node, version)
	}
	return "", fault.New(fault.NodeNotFound, "the Gemini CLI needs Node.js "+oldestNode+" or newer, but "+problem,
		"install Node.js from https://nodejs.org, or add its folder to PATH")
}

var shimScript = regexp.MustCompile(`"(?:%~?dp0%?\\|\$basedir/)([^"]+\.[cm]?js)"`)

// nodeScript returns the script behind path if it has to be run with a node that
// we find. It returns "" for a program that can be run as it is.
func nodeScript(path string) string {
	if isJavaScript(path) {
		return path
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// A file that cannot be read is reported when it is run.
	head, _ := io.ReadAll(io.LimitReader(file, 16<<10))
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
func versionOf(path string) string {
	script, err := filepath.EvalSymlinks(cmp.Or(nodeScript(path), path))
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

var (
	commandWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	quotedText  = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// splitCommand splits a command into the program and its arguments. No shell is involved: spaces separate
// words and quotes group them. The program is the longest prefix that can be run, so it needs no quotes.
func (l locator) splitCommand(command string) (words []string) {
	for end := len(command); end > 0; end = strings.LastIndexByte(command[:end], ' ') {
		if l.runnable(command[:end]) != "" {
			words, command = []string{command[:end]}, command[end:]
			break
		}
	}
	for _, word := range commandWord.FindAllString(command, -1) {
		words = append(words, quotedText.ReplaceAllString(word, "$1$2"))
	}
	return words
}
