package setup

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

const (
	stateFile    = "home/.claude.json"
	userSettings = "home/.claude/settings.json"
	localFile    = "project/.claude/settings.local.json"
)

// A machine is a scratch home and project, addressed by relative paths.
type machine struct {
	*testing.T
	dir string
	Options
	plan func(Options) ([]Change, error)
}

func newMachine(t *testing.T, files map[string]string) *machine {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	binary, exeErr := os.Executable()
	if err != nil || exeErr != nil {
		t.Fatal(err, exeErr)
	}
	m := &machine{t, dir, Options{Project: filepath.Join(dir, "project"), Binary: binary}, PlanClaude}
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CLAUDE_PLUGIN_ROOT", "CODEX_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", filepath.Join(dir, "home"))
	t.Setenv("USERPROFILE", filepath.Join(dir, "windows"))
	m.write("project/.git/HEAD", "")
	for path, text := range files {
		m.write(path, text)
	}
	return m
}

func (m *machine) write(path, text string) {
	m.Helper()
	if err := paths.Replace(filepath.Join(m.dir, path), []byte(text), 0); err != nil {
		m.Fatal(err)
	}
}

func (m *machine) files() map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(m.dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if text, err := os.ReadFile(filepath.Join(m.dir, path)); err == nil {
			files[path] = string(text)
		}
		return nil
	})
	return files
}

func (m *machine) apply() int {
	m.Helper()
	changes, err := m.plan(m.Options)
	if err != nil {
		m.Fatal(err)
	}
	for _, c := range changes {
		if err := c.Apply(); err != nil {
			m.Fatal(err)
		}
	}
	return len(changes)
}

func (m *machine) wantWired() {
	m.Helper()
	if got := InspectClaude(m.Project); !got.Wired || len(got.Problems) > 0 || got.Warning != "" {
		m.Errorf("want a sound set-up, got %+v", got)
	}
}

func TestUninstallRestoresEachByte(t *testing.T) {
	for name, settings := range map[string]string{
		"other keys":  "{\n  \"z\": 1e3,\n  \"a\": \"<é>\"\n}\n",
		"one line":    `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"make lint"}]}]},"a":1}`,
		"tabs, CRLF":  "{\r\n\t\"hooks\": {\r\n\t\t\"SessionEnd\": []\r\n\t}\r\n}\r\n",
		"comments":    "// mine\n{\n  /* first */\n  \"model\": \"opus\" // why\n}\n",
		"only a note": "{\n  // later\n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, map[string]string{
				stateFile: "{\n  \"mcpServers\": {},\n  \"id\": 12345678901234567890\n}", userSettings: settings,
			})
			m.Global = true
			before := m.files()
			m.apply()
			got := m.files()[userSettings]
			if !strings.Contains(got, "on_claude_stop") ||
				strings.Contains(settings, "\r") != strings.Contains(got, "{\r\n\t\t\t\t\"hooks") {
				t.Errorf("installed:\n%s", got)
			}
			if n := m.apply(); n != 0 {
				t.Errorf("a second install made %d changes", n)
			}
			m.Uninstall = true
			m.apply()
			if after := m.files(); !maps.Equal(before, after) {
				t.Errorf("before: %q\nafter:  %q", before, after)
			}
		})
	}
}

func TestOnlyThePersonalFileHoldsAPathAndTheProjectIsLeftClean(t *testing.T) {
	m := newMachine(t, nil)
	m.apply()
	m.wantWired()
	for path, text := range m.files() {
		hasPath := path != localFile && strings.Contains(text, m.Binary)
		if strings.HasPrefix(path, "project/") && (hasPath || strings.Contains(text, "plugin")) {
			t.Errorf("%s:\n%s", path, text)
		}
	}
	m.Uninstall = true
	m.apply()
	if _, err := os.Stat(filepath.Join(m.Project, ".claude")); err == nil {
		t.Errorf("left behind: %q", m.files())
	}
}

func TestReinstallMovesTheBinaryAndKeepsTheUsersAdditions(t *testing.T) {
	m := newMachine(t, map[string]string{
		stateFile: `{"mcpServers":{"gemini-consult":{"command":"/old/gemini-consult","args":["--config",` +
			`"c"],"env":{"A":"b"}}}}`,
	})
	m.Global = true
	m.apply()
	m.wantWired()
	if got := m.files()[stateFile]; !strings.Contains(got, `"env":{"A":"b"}`) || !strings.Contains(got, `"--config"`) {
		t.Error(got)
	}
}

func TestInstallBringsAnOldHookUpToDate(t *testing.T) {
	m := newMachine(t, nil)
	m.apply()
	m.write(localFile, `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"make lint"},
		{"type":"mcp_tool","server":"gemini-consult","tool":"on_claude_stop","statusMessage":"Old",
		"input":{"message":"${last_assistant_message}"}}]}]}}`)
	if got := InspectClaude(m.Project); !got.Wired || len(got.Problems) > 0 ||
		!strings.Contains(got.Warning, "`gemini-consult install` again") {
		t.Errorf("got %+v", got)
	}
	m.apply()
	m.wantWired()
	if got := m.files()[localFile]; strings.Contains(got, "Old") || !strings.Contains(got, "make lint") {
		t.Error(got)
	}
}

func TestInspectSeesADemo(t *testing.T) {
	m := newMachine(t, nil)
	for _, m.Args = range [][]string{{"--demo"}, nil} {
		m.apply()
		if got := InspectClaude(m.Project); got.Demo != (m.Args != nil) {
			t.Errorf("%q: got %+v", m.Args, got)
		}
	}
}

func TestAFlagReplacesOnlyItself(t *testing.T) {
	for _, tc := range []struct{ old, given, want string }{
		{"--claude-hook --config a", "--demo", "--config a --demo"},
		{"--claude-hook --config a --demo", "", "--config a"},
		{"--config a --project-root p", "--config b", "--project-root p --config b"},
		{"--config=a --project-root p", "--config p", "--project-root p --config p"},
	} {
		if got := strings.Join(mergeArgs(strings.Fields(tc.old), strings.Fields(tc.given)), " "); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestTheHookIsKeptOutOfGit(t *testing.T) {
	const exclude = "project/.git/info/exclude"
	for _, before := range []string{"", "*.log", "*.log\n"} {
		m := newMachine(t, map[string]string{exclude: before})
		m.apply()
		if got := m.files()[exclude]; !strings.Contains(got, "\n/.claude/settings.local.json\n") || m.apply() != 0 {
			t.Errorf("installed: %q", got)
		}
		m.Uninstall = true
		m.apply()
		if got, ok := m.files()[exclude]; !ok || got != before {
			t.Errorf("got %q, want %q", got, before)
		}
	}

	m := newMachine(t, map[string]string{exclude: "*.log"})
	m.apply()
	m.write(exclude, m.files()[exclude]+"later\n")
	m.Uninstall = true
	if m.apply(); m.files()[exclude] != "*.log\nlater\n" {
		t.Errorf("got %q", m.files()[exclude])
	}
}

// Uninstalling there would take away the skills of a global install.
func TestTheHomeIsNoProject(t *testing.T) {
	m := newMachine(t, nil)
	m.Project, m.Global = filepath.Join(m.dir, "home"), true
	m.apply()
	m.Global = false
	for _, m.Uninstall = range []bool{false, true} {
		if _, err := PlanClaude(m.Options); err == nil || !strings.Contains(err.Error(), "for all of your projects") {
			t.Errorf("got %v", err)
		}
	}
}

func TestUninstallSparesWhatALinkPointsAt(t *testing.T) {
	m := newMachine(t, map[string]string{"dotfiles/skill": "mine", "dotfiles/state": "{}", "home/x": ""})
	skill := filepath.Join(m.Project, ".claude/skills/gemini-consult-ask/SKILL.md")
	if os.Symlink(filepath.Join(m.dir, "dotfiles/state"), filepath.Join(m.dir, stateFile)) != nil {
		t.Fatal("cannot make the link")
	}
	m.apply()
	if os.Remove(skill) != nil || os.Symlink(filepath.Join(m.dir, "dotfiles/skill"), skill) != nil {
		t.Fatal("cannot make the link")
	}
	m.Uninstall = true
	m.apply()
	if files := m.files(); files["dotfiles/skill"] != "mine" || files[stateFile] == "" ||
		strings.Contains(files["dotfiles/state"], hookFlag) {
		t.Errorf("got %q", files)
	}
}

func TestWorktreesShareOneSetUp(t *testing.T) {
	m := newMachine(t, map[string]string{
		"tree/.git": "gitdir: ../project/.git/worktrees/tree\n", "project/.git/worktrees/tree/commondir": "../..\n",
	})
	main := m.Project
	m.Project = filepath.Join(m.dir, "tree")
	m.apply()
	m.wantWired()
	m.Project = main
	m.wantWired()
}

func TestConfigDirReplacesTheHome(t *testing.T) {
	m := newMachine(t, nil)
	m.Global = true
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(m.dir, "other"))
	m.apply()
	m.wantWired()
	if files := m.files(); files["other/.claude.json"] == "" || files["other/settings.json"] == "" {
		t.Errorf("got %q", files)
	}
}

func TestEncodingsOfEditors(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"a":"é"}`)
	for _, text := range []string{"\ufeff" + `{"a":"é"}`, utf16} {
		m := newMachine(t, map[string]string{localFile: text})
		m.apply()
		if m.wantWired(); !strings.HasPrefix(m.files()[localFile], `{"a":"é",`) {
			t.Errorf("got %q", m.files()[localFile])
		}
	}
}

func TestLinkAndModeSurvive(t *testing.T) {
	m := newMachine(t, map[string]string{"dotfiles/state": "{}", "home/x": ""})
	target := filepath.Join(m.dir, "dotfiles/state")
	if os.Chmod(target, 0o640) != nil || os.Symlink(target, filepath.Join(m.dir, stateFile)) != nil {
		t.Fatal("cannot make the link")
	}
	m.apply()
	if info, _ := os.Stat(target); info.Mode().Perm() != 0o640 ||
		!strings.Contains(m.files()["dotfiles/state"], hookFlag) {
		t.Errorf("mode %v, files %q", info.Mode(), m.files())
	}
}

func TestRefusals(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"settings.json: line 1":      {userSettings: `{"a":`},
		"not a JSON object":          {userSettings: `[]`},
		`"hooks" is not an object`:   {userSettings: `{"hooks":[]}`},
		`"hooks.Stop" is not a list`: {userSettings: `{"hooks":{"Stop":{}}}`},
		"a different server": {
			stateFile: `{"mcpServers":{"gemini-consult":{"type":"http","url":"http://localhost:8006"}}}`,
		},
	} {
		m := newMachine(t, files)
		m.Global = true
		if _, err := PlanClaude(m.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAFileChangedMeanwhileIsNotOverwritten(t *testing.T) {
	m := newMachine(t, nil)
	changes, _ := PlanClaude(m.Options)
	m.write(localFile, `{"new":1}`)
	if err := changes[len(changes)-1].Apply(); err == nil || m.files()[localFile] != `{"new":1}` {
		t.Errorf("got %v, %q", err, m.files()[localFile])
	}
}

func TestInspectAfterDamage(t *testing.T) {
	for _, tc := range []struct {
		file, text, want string
		wired            bool
	}{
		{stateFile, `{}`, "which is not set up", false},
		{stateFile, `{"mcpServers":{"gemini-consult":{"command":"gemini-consult"}}}`, "with --claude-hook", false},
		{stateFile, `{"mcpServers":{"gemini-consult":{"command":"/gone/gemini-consult",` +
			`"args":["--claude-hook"]}}}`, "missing", false},
		{userSettings, `{"disableAllHooks":true}`, "disableAllHooks", false},
		{userSettings, `{"a":1,}`, "trailing commas", true},
		{userSettings, `{"enabledPlugins":{"gemini-consult@m":true}}`, "hook is set up more than once", true},
		{userSettings, `{"hooks":{"Stop":[{"hooks":[{"command":"/bin/gemini-consult hook"}]}]}}`,
			"hook is set up more than once", true},
		{localFile, `{"a":1,}`, "trailing commas", false},
	} {
		m := newMachine(t, nil)
		m.apply()
		m.write(tc.file, tc.text)
		got := InspectClaude(m.Project)
		if n := len(got.Problems); got.Wired != tc.wired || n == 0 ||
			!strings.Contains(got.Problems[n-1].Message, tc.want) {
			t.Errorf("%s: want %q, got %+v", tc.text, tc.want, got)
		}
	}
}

func TestInspectFindsNothingOnAFreshMachine(t *testing.T) {
	m := newMachine(t, map[string]string{userSettings: `{"enabledPlugins":{"gemini-consult@m":false}}`})
	if got := InspectClaude(m.Project); got.Wired || len(got.Problems) > 0 {
		t.Errorf("got %+v", got)
	}
}

// Adding and removing the hook must leave JSON as valid, and as plain, as it was.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{
		`{}`, "{\"a\":1 // c\n}", `{"hooks":{"Stop":[1 ,]} }`, `{"hooks":{/**/},"hooks":{"Stop":[{"hooks":[]}]}}`,
	} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "settings.json")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := jsonc.Open(path)
		if err != nil {
			return
		}
		plain := file.Root.IsStandard()
		for _, uninstall := range []bool{false, true} {
			changes, err := planHooks(path, claudeHooks(name), Options{Uninstall: uninstall})
			if err != nil || changes == nil || changes[0].after == nil {
				return
			}
			root, err := jsonc.Parse(changes[0].after)
			if err != nil || plain && !root.IsStandard() || !uninstall && len(hooksIn(&root)) == 0 {
				t.Fatalf("%v:\n%s", err, changes[0].after)
			}
			if err := changes[0].Apply(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
