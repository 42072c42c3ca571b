package setup

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	codexConfigFile = "home/.codex/config.toml"
	codexHooksFile  = "home/.codex/hooks.json"
)

func newCodexMachine(t *testing.T, config string) *machine {
	m := newMachine(t, map[string]string{codexConfigFile: config})
	m.plan, m.Global, m.Binary = PlanCodex, true, filepath.Join(m.dir, name)
	return m
}

func TestCodexUninstallRestoresEachByte(t *testing.T) {
	for _, config := range []string{
		"model = \"m\" # mine\n", "a = 1\r\n\r\n", "[mcp_servers]\n[mcp_servers.other]\ncommand = \"x\"\n\n# later\n",
	} {
		m := newCodexMachine(t, config)
		before := m.files()
		if m.apply() != 2 || m.apply() != 0 {
			t.Errorf("installed: %q", m.files())
		}
		m.Uninstall = true
		if m.apply(); !maps.Equal(before, m.files()) {
			t.Errorf("before: %q\nafter:  %q", before, m.files())
		}
	}
}

func TestCodexKeepsWhatTheUserAdded(t *testing.T) {
	const others = "\n# theirs\n[mcp_servers.other]\ncommand = \"x\"\n"
	m := newCodexMachine(t, "[mcp_servers.gemini-consult]\ncommand = \"gemini-consult\"\n\n# slow\n"+
		"startup_timeout_sec = 9\nargs = [\"--config\", \"a b\"]\n\n[mcp_servers.gemini-consult.env]\nA = \"b\"\n"+
		others)
	m.apply()
	for _, want := range []string{m.Binary, "# slow\nstartup_timeout_sec = 9", `"a b"`, `A = "b"`, others} {
		if got := m.files()[codexConfigFile]; !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	if got := m.files()[codexHooksFile]; !strings.Contains(got, "--config 'a b' hook --client codex") {
		t.Error(got)
	}
	m.Uninstall = true
	if m.apply(); m.files()[codexConfigFile] != others {
		t.Errorf("got %q", m.files()[codexConfigFile])
	}
}

func TestCodexRefusals(t *testing.T) {
	for config, want := range map[string]string{
		"a = ": "config.toml: ",
		"[mcp_servers.gemini-consult]\nurl = \"http://localhost:8006\"\n":     "cannot edit",
		"mcp_servers = { gemini-consult = { command = \"gemini-consult\" } }": "cannot edit",
	} {
		if _, err := PlanCodex(newCodexMachine(t, config).Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", config, err)
		}
	}
}

func TestInspectCodex(t *testing.T) {
	m := newCodexMachine(t, "")
	if got := InspectCodex(m.Project); got.Wired || got.Warning != "" || got.Problems != nil {
		t.Errorf("before install: got %+v", got)
	}
	m.apply()
	if got := InspectCodex(m.Project); got.Wired || !strings.Contains(got.Problems[0].Message, "missing") {
		t.Errorf("with no binary: got %+v", got)
	}
}

// Exit code 2 would wake the agent, and a Go program that panics exits with 2.
func TestOnlyAnOpinionWakesClaude(t *testing.T) {
	m := newMachine(t, nil)
	binary := filepath.Join(m.dir, "it's a", name)
	for script, want := range map[string]int{"exit 42": 2, "exit 2": 0, "kill -9 $$": 0, "exit 0": 0} {
		m.write("it's a/"+name, "#!/bin/sh\n"+script)
		for _, h := range claudeHooks(binary) {
			cmd := exec.Command("sh", "-c", `chmod +x "$0"; `+h.Command, binary)
			if _ = cmd.Run(); h.waits() && cmd.ProcessState.ExitCode() != want {
				t.Errorf("%s: got %v", script, cmd.ProcessState)
			}
		}
	}
}

func TestCodexPassesOnTheVariablesThatAreSet(t *testing.T) {
	t.Setenv("GEMINI_STATE_DIR", "state")
	m := newCodexMachine(t, "")
	m.apply()
	for _, want := range []string{`env_vars = ["GEMINI_API_KEY",`, `"GEMINI_STATE_DIR"`} {
		if got := m.files()[codexConfigFile]; !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestInspectCodexReportsAFileThatCodexCannotRead(t *testing.T) {
	for _, tt := range []struct{ file, content, want string }{
		{codexHooksFile, "{\n// mine\n\"hooks\":{}}", "hooks.json is ignored"},
		{codexConfigFile, "[mcp_servers.gemini-consult", "config.toml: "},
	} {
		m := newCodexMachine(t, "")
		m.apply()
		m.write(tt.file, tt.content)
		got := InspectCodex(m.Project)
		if got.Wired || !strings.Contains(fmt.Sprint(got.Problems), tt.want) {
			t.Errorf("%s: got %+v", tt.file, got)
		}
	}
	m := newCodexMachine(t, "a = ")
	if got := InspectCodex(m.Project); got.Problems != nil {
		t.Errorf("with nothing installed: got %+v", got)
	}
}

func TestCodexAddsTheVariablesThatWereSetLater(t *testing.T) {
	const entry = "[mcp_servers.gemini-consult]\ncommand = \"gemini-consult\"\n"
	const others = "\n[mcp_servers.other]\nenv_vars = [\"THEIRS\"]\n"
	for list, own := range map[string]string{
		"": "", "env_vars = []\n": "", "env_vars = ['MINE']\n": `'MINE'`, "env_vars = [\n  'MINE',\n]\n": `'MINE'`,
		"env_vars = [\n  'A', # see [1]\n]\n": "# see [1]", "env_vars = [{ name = 'B' }]\n": "{ name = 'B' }",
	} {
		t.Run(list, func(t *testing.T) {
			m := newCodexMachine(t, entry+list+others)
			m.apply()
			t.Setenv("GEMINI_SET_LATER", "1")
			if m.apply() != 1 || m.apply() != 0 {
				t.Error("config.toml should change exactly once")
			}
			for _, want := range []string{own, `"GEMINI_SET_LATER"`, `"NODE_EXTRA_CA_CERTS"`, others} {
				if got := m.files()[codexConfigFile]; !strings.Contains(got, want) {
					t.Errorf("%q is missing from:\n%s", want, got)
				}
			}
		})
	}
}

func TestCodexAddsAVariableBesideArgumentsOnSeveralLines(t *testing.T) {
	const args = "args = [\n  '--project-root', '/x',\n]\n"
	m := newCodexMachine(t, "")
	m.apply()
	command := regexp.MustCompile(`command = .*\n`).FindString(m.files()[codexConfigFile])
	content := "[mcp_servers.gemini-consult]\n" + command + args
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	changes, _, err := planCodexServer(path, m.Options)
	if err != nil || len(changes) != 1 {
		t.Fatalf("got %v and %v", changes, err)
	}
	if got := string(changes[0].after); !strings.Contains(got, args) || !strings.Contains(got, `"GEMINI_API_KEY"`) {
		t.Errorf("got:\n%s", got)
	}
}
