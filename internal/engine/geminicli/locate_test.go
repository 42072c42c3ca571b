package geminicli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// disk is a made-up machine. In its paths and variables, "@/" stands for its root.
type disk struct {
	t    *testing.T
	root string
}

var realPrefixes = installPrefixes

func newDisk(t *testing.T) disk {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", root+"/home")
	t.Setenv("XDG_CACHE_HOME", "")
	// The system's own folders move below root, so that no real program is found.
	original := installPrefixes
	t.Cleanup(func() { installPrefixes = original })
	installPrefixes = slices.Clone(realPrefixes)
	for i, prefix := range installPrefixes {
		if prefix[0] == '/' {
			installPrefixes[i] = root + prefix
		}
	}
	return disk{t, root}
}

func (d disk) expand(s string) string {
	return strings.ReplaceAll(s, "@/", d.root+"/")
}

// put writes an executable file, or with "-> TARGET" a symlink.
func (d disk) put(path, content string) {
	path = d.expand(path)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if target, ok := strings.CutPrefix(content, "-> "); ok {
		err = errors.Join(err, os.Symlink(d.expand(target), path))
	} else {
		err = errors.Join(err, os.WriteFile(path, []byte(content), 0o755))
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d disk) getenv(vars ...string) func(string) string {
	lines := d.expand("HOME=@/home\nUSERPROFILE=@/home\n" + strings.Join(vars, "\n"))
	return gemini.Environ(strings.Split(lines, "\n")).Get
}

// install lays a release of the CLI in dir and links it from bin, as npm does.
func (d disk) install(dir, bin, version string) {
	d.put(dir+"/package.json", `{"name":"@google/gemini-cli","version":"`+version+`"}`)
	d.put(dir+"/bundle/gemini.js", "#!/usr/bin/env -S node --no-warnings\n")
	d.put(bin+"/gemini", "-> "+dir+"/bundle/gemini.js")
}

func (d disk) wantArgv(goos, command string, vars []string, want ...string) Program {
	d.t.Helper()
	program, err := locator{goos, d.getenv(vars...)}.locate(d.expand(command))
	for i := range want {
		want[i] = d.expand(want[i])
	}
	if err != nil || !slices.Equal(program.Argv, want) {
		d.t.Errorf("%s: got %q, %v; want %q", command, program.Argv, err, want)
	}
	return program
}

func wantSetupError(t *testing.T, err error, kind, words string) {
	t.Helper()
	got := fault.From(err)
	if got == nil || string(got.Kind) != kind || got.Hint == "" || !strings.Contains(got.Message+got.Hint, words) {
		t.Errorf("got %#v, want kind %s with %q", err, kind, words)
	}
}

func TestLocateOffPath(t *testing.T) {
	for _, bin := range []string{
		"@/home/.nvm/versions/node/v22.1.0/bin",
		"@/home/.local/share/fnm/node-versions/v20.9.0/installation/bin",
		"@/home/.volta/bin",
		"@/home/.bun/bin",
		"@/home/.local/share/pnpm",
		"@/opt/homebrew/bin",
		"@/home/.nix-profile/bin",
		"@/etc/profiles/per-user/me/bin",
		"@/run/current-system/sw/bin",
		"@/home/npm prefix/bin",
	} {
		d := newDisk(t)
		d.put("@/home/.npmrc", "fund=false\nprefix = ~/npm prefix\n")
		d.install("@/pkg", bin, "9.1.0")
		d.put(bin+"/node", "")
		program := d.wantArgv("linux", "gemini", []string{"PATH=@/usr/bin", "USER=me"},
			bin+"/node", "@/pkg/bundle/gemini.js")
		if program.Version != "9.1.0" || program.Path != d.expand(bin+"/gemini") ||
			program.NodeDir != d.expand(bin) {
			t.Errorf("%s: got %+v", bin, program)
		}
	}
}

func TestLocateLooksBehindShims(t *testing.T) {
	d := newDisk(t)
	const release = "@/home/.asdf/installs/nodejs/22.1.0/bin"
	d.put(release+"/node", "")
	d.put("@/home/.asdf/shims/node", "#!/bin/sh\nexec asdf exec node")
	d.install("@/home/.local/share/pnpm/global/cli", "@/elsewhere", "9.1.0")
	d.put("@/home/.local/share/pnpm/gemini", "#!/bin/sh\nexec node  \"$basedir/global/cli/bundle/gemini.js\" \"$@\"")
	path := []string{"PATH=@/home/.asdf/shims"}
	d.wantArgv("linux", "", path, release+"/node", "@/home/.local/share/pnpm/global/cli/bundle/gemini.js")

	d.put("@/home/.asdf/shims/gemini", "#!/bin/sh\nexec asdf exec gemini")
	d.install("@/pkg", release, "9.1.0")
	d.wantArgv("linux", "", path, release+"/node", "@/pkg/bundle/gemini.js")
}

func TestLocateNeedsRecentNode(t *testing.T) {
	d := newDisk(t)
	const nvm = "@/home/.nvm/versions/node/"
	path := []string{"PATH=" + nvm + "v18.2.0/bin"}
	d.install("@/pkg", nvm+"v18.2.0/bin", "9.1.0")
	m := locator{"linux", d.getenv(path...)}
	_, err := m.locate("")
	wantSetupError(t, err, "node_not_found", "not on PATH")

	d.put(nvm+"v18.2.0/bin/node", "")
	_, err = m.locate("")
	wantSetupError(t, err, "node_not_found", "is version 18.2.0")

	for _, version := range []string{"v9.0.0", "v22.9.0", "v22.10.0"} {
		d.put(nvm+version+"/bin/node", "")
	}
	d.wantArgv("linux", "", path, nvm+"v22.10.0/bin/node", "@/pkg/bundle/gemini.js")
}

func TestLocatePrefersPinnedToOlder(t *testing.T) {
	d := newDisk(t)
	d.put("@/usr/bin/node", "")
	d.install("@/old", "@/old/bin", "0.9.0")
	d.install("@/new", "@/new/bin", "9.0.0-preview.1")
	d.wantArgv("linux", "gemini", []string{"PATH=@/old/bin"}, "@/usr/bin/node", "@/old/bundle/gemini.js")

	cache, _ := os.UserCacheDir()
	d.install("@/pinned", cache+"/gemini-consult/cli/"+PinnedVersion()+"/node_modules/.bin", PinnedVersion())
	d.wantArgv("linux", "gemini", nil, "@/usr/bin/node", "@/pinned/bundle/gemini.js")
	d.wantArgv("linux", "gemini", []string{"PATH=@/old/bin"}, "@/usr/bin/node", "@/pinned/bundle/gemini.js")
	d.wantArgv("linux", "gemini", []string{"PATH=@/new/bin"}, "@/usr/bin/node", "@/new/bundle/gemini.js")
	d.wantArgv("linux", "@/old/bin/gemini", nil, "@/usr/bin/node", "@/old/bundle/gemini.js")
}

func TestLocateNeverRunsTheProjectsProgram(t *testing.T) {
	d := newDisk(t)
	d.put("@/project/gemini", "#!/bin/sh\n")
	d.put("@/project/bin/gemini", "#!/bin/sh\n")
	t.Chdir(d.expand("@/project"))
	m := locator{"linux", d.getenv("PATH=:.:bin", "HOME=")}
	for command, words := range map[string]string{
		"gemini": "npm install", "./gemini": "absolute", "bin/gemini": "absolute",
		"other": "not on PATH", `"gemini`: "not on PATH",
	} {
		_, err := m.locate(command)
		wantSetupError(t, err, "cli_not_found", words)
	}
}

func TestLocateSplitsTheCommand(t *testing.T) {
	d := newDisk(t)
	const wrapper = "@/home/my tools/run"
	d.put(wrapper, "#!/bin/sh\n")
	for _, command := range []string{wrapper, `"` + wrapper + `"`, "~/my tools/run", "run"} {
		d.wantArgv("linux", command+` -a "b c" '\d' "" $HOME`, []string{"PATH=@/home/my tools"},
			wrapper, "-a", "b c", `\d`, "", "$HOME")
	}
}

func TestLocateOnWindows(t *testing.T) {
	d := newDisk(t)
	const npm = "@/App Data/npm"
	const script = npm + "/node_modules/@google/gemini-cli/bundle/gemini.js"
	vars := []string{"APPDATA=@/App Data", "ProgramFiles=@/Program Files", "ComSpec=cmd.exe", "PATH=@/Windows;."}
	d.install(npm+"/node_modules/@google/gemini-cli", npm, "9.1.0")
	d.put("@/Program Files/nodejs/node.exe", "")
	d.put(npm+"/gemini.cmd", "@ECHO off\r\n"+`"%_prog%"  "%dp0%\node_modules\@google\gemini-cli\bundle\gemini.js" %*`)
	for _, command := range []string{"gemini", "gemini.cmd", npm + "/gemini", npm + "/gemini.cmd"} {
		program := d.wantArgv("windows", command+` C:\x\y`, vars, "@/Program Files/nodejs/node.exe", script, `C:\x\y`)
		if program.Version != "9.1.0" {
			t.Errorf("%s: version %q", command, program.Version)
		}
	}
	d.put(npm+"/gemini.cmd", "@volta run gemini %*")
	d.wantArgv("windows", "gemini", vars, "cmd.exe", "/d", "/c", "call", npm+"/gemini.cmd")
}

func FuzzSplitCommand(f *testing.F) {
	f.Add(`a "b c" 'd' e`)
	f.Fuzz(func(t *testing.T, word string) {
		quoted := "run '" + strings.ReplaceAll(word, "'", `'"'"'`) + "' last"
		if got := (locator{}).splitCommand(quoted); !slices.Equal(got, []string{"run", word, "last"}) {
			t.Errorf("%q became %q", quoted, got)
		}
	})
}
