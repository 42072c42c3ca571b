package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A subject is one way to consult Gemini.
type subject struct {
	name string
	// resident says that no CLI is started for a call, so that calls are quick enough to take many.
	resident bool
	// prepare does what is not to be timed, and returns the start that is.
	prepare preparer
}

type preparer func(*testing.B, *testbed.Bed) (start func() running)

func onAPI(prepare preparer) preparer {
	return func(b *testing.B, bed *testbed.Bed) func() running {
		bed.Setenv("GEMINI_ENGINE=api")
		return prepare(b, bed)
	}
}

// A running subject answers questions.
type running struct {
	pid int // 0 if nothing stays running
	// ask takes a question and returns the time until its reply, and the reply.
	ask  func(question string) (time.Duration, string)
	stop func()
}

func subjects() []subject {
	return []subject{
		{"gemini-consult, stdio", true, stdio},
		{"gemini-consult, REST", true, overHTTP(rest)},
		{"gemini-consult, MCP over HTTP", true, overHTTP(streamable)},
		{"gemini-consult ask", false, commandLine},
		{"gemini-consult, stdio, `api`", true, onAPI(stdio)},
		{"gemini-consult, REST, `api`", true, onAPI(overHTTP(rest))},
		{"gemini-consult ask, `api`", true, onAPI(commandLine)},
		{"minimal client", true, minimalClient},
		{"gemini -p", false, headless},
		{"gemini-mcp-tool 1.1.8", false, peer("gemini-mcp-tool", "1.1.8", "gemini-mcp")},
		{"ask-gemini-mcp 1.6.14", false, peer("ask-gemini-mcp", "1.6.14", "ask-gemini-mcp")},
	}
}

// overMCP asks through a tool whose question is the argument named field.
func overMCP(c *testbed.Client, tool, field string) running {
	return running{c.Cmd.Process.Pid, func(question string) (took time.Duration, reply string) {
		params := fmt.Sprintf(`{"name":%q,"arguments":{%q:%s}}`, tool, field, testbed.JSON(question))
		return timed(func() { reply = string(c.Request("tools/call", params).Result) }), reply
	}, c.Close}
}

func stdio(b *testing.B, bed *testbed.Bed) func() running {
	testbed.Binary(b)
	return func() running { return overMCP(bed.Stdio(), "consult_gemini", "query") }
}

func rest(question string) (path, body string) {
	return "/mcp/tools/consult_gemini", `{"query":` + testbed.JSON(question) + `}`
}

func streamable(question string) (path, body string) {
	_, args := rest(question)
	return "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"consult_gemini",` +
		`"arguments":` + args +
		`}}`
}

func overHTTP(request func(question string) (path, body string)) preparer {
	return func(b *testing.B, bed *testbed.Bed) func() running {
		testbed.Binary(b)
		return func() running {
			s := bed.HTTP("--project-root", ".")
			return running{s.Cmd.Process.Pid, func(question string) (took time.Duration, reply string) {
				path, body := request(question)
				return timed(func() {
					_, reply = s.Post(path, body, "Accept", "application/json, text/event-stream")
				}), reply
			}, s.Stop}
		}
	}
}

func commandLine(b *testing.B, bed *testbed.Bed) func() running {
	testbed.Binary(b)
	return func() running {
		return running{0, func(question string) (took time.Duration, reply string) {
			return timed(func() { reply = bed.Run(question, "ask").Stdout }), reply
		}, func() {}}
	}
}

// useKey sets the CLI up as a user with an API key would have it.
func useKey(bed *testbed.Bed) {
	bed.Write(filepath.Join(bed.Home, ".gemini", "settings.json"),
		`{"security":{"auth":{"selectedType":"gemini-api-key"}},
		"privacy":{"usageStatisticsEnabled":false},
		"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`)
	bed.Setenv("GEMINI_CLI_TRUST_WORKSPACE=true")
}

func inBed(bed *testbed.Bed, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = bed.Project, bed.Env
	return cmd
}

// removeStaleLock removes what the CLI sometimes leaves behind, and what stalls its next start for 13 s.
func removeStaleLock(bed *testbed.Bed) {
	_ = os.RemoveAll(filepath.Join(bed.Home, ".gemini", "projects.json.lock"))
}

func headless(b *testing.B, bed *testbed.Bed) func() running {
	useKey(bed)
	return func() running {
		return running{0, func(question string) (took time.Duration, reply string) {
			removeStaleLock(bed)
			cmd := inBed(bed, testbed.CLI(b), "-m", "flash", "-p", "Answer this.")
			return timed(func() { reply = bed.Finish(cmd, question).Stdout }), reply
		}, func() {}}
	}
}

func peer(pkg, version, program string) preparer {
	return func(b *testing.B, bed *testbed.Bed) func() running {
		path := filepath.Join(testbed.NPM(b, pkg, pkg, version), "node_modules", ".bin", program)
		useKey(bed)
		// A named model spares them the CLI's call to choose one.
		bed.Setenv("GEMINI_MCP_BACKEND=gemini", "GEMINI_MODEL=flash", "ASK_GEMINI_MODEL=flash")
		return func() running {
			r := overMCP(testbed.Connect(b, inBed(bed, path)).Initialize(), "ask-gemini", "prompt")
			ask := r.ask
			r.ask = func(question string) (time.Duration, string) {
				removeStaleLock(bed)
				return ask(question)
			}
			return r
		}
	}
}

// An acpClient does the least that gets an answer from a resident CLI: it has
// no tools, history or redaction, and a system prompt of one line.
type acpClient struct {
	*testbed.Client
	bed *testbed.Bed
}

func prepareACP(b *testing.B, bed *testbed.Bed) (start func() acpClient) {
	useKey(bed)
	bed.Write(
		".gemini/settings.json", `{"tools":{"core":[]},"hooksConfig":{"enabled":false},`+
			`"context":{"includeDirectoryTree":false},
		"general":{"maxAttempts":1}}`)
	bed.Setenv("GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SYSTEM_MD="+bed.Write("system.md", "Give a second opinion."))
	return func() acpClient {
		c := acpClient{testbed.Connect(b, inBed(bed, testbed.CLI(b), "--acp", "-m", "flash", "-e", "none")), bed}
		c.Request("initialize", `{"protocolVersion":1}`)
		return c
	}
}

func (c acpClient) newSession() string {
	reply := c.Request("session/new", `{"cwd":`+testbed.JSON(c.bed.Project)+`,"mcpServers":[]}`)
	return testbed.Decode[struct{ SessionID string }](c.bed.T, string(reply.Result)).SessionID
}

// prompt returns the answer if the turn ended well. The text itself comes in notifications.
func (c acpClient) prompt(session, quoted string) string {
	reply := c.Request("session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":%s}]}`, session,
		quoted))
	if strings.Contains(string(reply.Result), "end_turn") {
		return answer
	}
	return testbed.JSON(reply)
}

func (c acpClient) stop() { _ = c.Cmd.Process.Kill() }

func minimalClient(b *testing.B, bed *testbed.Bed) func() running {
	start := prepareACP(b, bed)
	return func() running {
		c := start()
		session := c.newSession()
		return running{c.Cmd.Process.Pid, func(question string) (took time.Duration, reply string) {
			defer func() { session = c.newSession() }()
			quoted := testbed.JSON(question)
			return timed(func() { reply = c.prompt(session, quoted) }), reply
		}, c.stop}
	}
}
