package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const optOut = `{"enabled": false}`

func denying(rules ...string) string {
	return `{"permissions":{"deny":` + testbed.JSON(rules) + `}}`
}

// closures are the ways to close a file. A rule's path may start with ~ for the home folder.
var closures = []struct{ file, rulePath, rule string }{
	{".env", "", ""},
	{"ignored/a.txt", ".geminiignore", "ignored/\n"},
	{"off/deep/a.txt", "off/gemini-config.json", "\ufeff// not for Gemini\r\n" + optOut},
	{"broken/a.txt", "broken/gemini-config.json", `{"enabled": fals`},
	{"customers/a.txt", ".claude/settings.json", denying("Read(./customers/**)")},
	{"local/a.txt", ".claude/settings.local.json", denying("Read(/local/a.txt)")},
	{"src/a.payroll", "~/.claude/settings.json", denying("Bash(rm *)", "Read(*.payroll)")},
	{"backend/data/a.txt", "backend/.claude/settings.json", denying("Read(data/*)")},
	{
		"custom/a.txt", "~/.gemini/settings.json",
		`{"context":{"fileFiltering":{"customIgnoreFilePaths":["custom/.aiexclude"]}}}`,
	},
	{"crypt/a.txt", "crypt/.gitattributes", "a.txt filter=git-crypt diff=git-crypt\n"},
}

// The rules are made after the servers start, and are in the main checkout only.
// The CLI takes seconds to start, so it serves only in the resident server.
func TestNothingClosedIsSent(t *testing.T) {
	t.Parallel()
	for _, tree := range []string{".", ".claude/worktrees/task"} {
		t.Run(tree, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			b.Setenv("GEMINI_AUTO_COOLDOWN=0", "GEMINI_INCLUDE_HISTORY=false")
			b.Git("init")
			b.Write("crypt/.gitattributes", closures[len(closures)-1].rule)
			b.Git("add", ".")
			b.Git("commit", "-m", "Start")
			if tree != "." {
				b.Git("worktree", "add", tree)
			}
			root := filepath.Join(b.Project, tree)
			b.Write("custom/.aiexclude", "custom/\n")
			stdio := b.Stdio("--claude-hook")
			b.Setenv("GEMINI_ENGINE=api")
			http := b.HTTP("--project-root", ".")

			const open, canary = "open-to-the-model", "closed-canary"
			files, patch, edits := []string{"open.txt"}, "", ""
			reads := []standin.Call{
				windowCall("search", `{"pattern":"canary|open-to"}`),
				windowCall("read_file", `{"path":".","diff":true}`),
			}
			for _, c := range closures {
				files = append(files, c.file)
				if c.rulePath != "" {
					b.Write(strings.Replace(c.rulePath, "~", b.Home, 1), c.rule)
				}
			}
			for i, file := range files {
				content := canary + " " + file
				if i == 0 {
					content = open
				}
				path := b.Write(filepath.Join(root, file), content+"\n")
				reads = append(reads, windowRead(file, 1))
				patch += fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%s\n", file, content)
				edits += fmt.Sprintf(
					`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t%d","name":"Write",`+
						`"input":{"file_path":%q}}]}}`+"\n", i, path)
				edits += fmt.Sprintf(
					`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t%d",`+
						`"content":"Done."}]}}`+
						"\n",
					i)
			}
			transcript := b.Write(filepath.Join(b.Home, "transcript.jsonl"),
				`{"type":"user","message":{"content":"Write them."}}`+"\n"+edits)
			inRoot := func(stdin string, args ...string) {
				cmd := b.Command(args...)
				cmd.Dir = root
				b.Finish(cmd, stdin)
			}
			attaching := func(file string) string {
				return fmt.Sprintf(`{"query":"q","root":%q,"files":[%q]}`, root, file)
			}

			for route, send := range map[string]func(){
				"attach": func() {
					for _, file := range files[1:] {
						if result := ask(stdio, attaching(file)); result.Error == nil {
							t.Errorf("%s was not refused", file)
						}
						ask(stdio, fmt.Sprintf(`{"query":"q","files":[%q]}`, filepath.Join(tree, file)+":1"))
					}
					wantIn(t, notes(answered(t, stdio, attaching("."))), "denied to Claude Code", "turned off by",
						"encrypted",
						"cannot be read")
				},
				"terminal": func() {
					for _, file := range files {
						inRoot("", "ask", "q", "-f", file)
					}
				},
				"HTTP":    func() { http.Post("/mcp/tools/consult_gemini", attaching("**")) },
				"explore": func() { answered(t, stdio, fmt.Sprintf(`{"query":"q","root":%q}`, root)) },
				"review":  func() { stdio.Call("review_changes", fmt.Sprintf(`{"root":%q}`, root)) },
				"patch":   func() { inRoot(patch, "review", "--diff", "-") },
				"hook": func() {
					inRoot(testbed.JSON(map[string]string{"last_assistant_message": claudeHedge, "cwd": root,
						"transcript_path": transcript}), "hook")
				},
			} {
				windowRounds(b, reads)
				send()
				b.Last() // ends the test if nothing was sent
				sent := ""
				for _, request := range b.Requests() {
					sent += string(request.Body)
				}
				if at := strings.Index(sent, canary); at >= 0 {
					t.Errorf("%s sent %.50s", route, sent[at:])
				}
				if route != "explore" {
					sent = string(b.Requests()[0].Body)
				}
				if !strings.Contains(sent, open) {
					t.Errorf("%s did not send the open file", route)
				}
			}
		})
	}
}

func TestWhatIsTurnedOffUnderAServerIsOff(t *testing.T) {
	t.Parallel()
	b := committedBed(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_EXPLORE=true", "GEMINI_AUTO_COOLDOWN=0")
	tree := filepath.Join(b.Temp, "tree")
	b.Git("worktree", "add", tree)
	c := b.Stdio("--claude-hook")
	explores := func(root string) bool {
		answered(t, c, fmt.Sprintf(`{"query":"an earlier question","root":%q}`, root))
		return strings.Contains(string(b.Last().Body), "read_file")
	}
	b.Write(filepath.Join(tree, "gemini-config.json"), `{"explore": false}`)
	if explores(tree) || !explores(b.Project) {
		t.Error("only the project should be explored, and not its worktree")
	}
	b.Write("gemini-config.json", `{"explore": false, "include_history": false, "log_consultations": false}`)
	if explores(b.Project) || answered(t, c, `{"query":"q"}`).Stored {
		t.Error("the project's new settings were not followed")
	}
	wantNotIn(t, b.Last().Text(), "an earlier question")

	b.Say("No moment should ask.")
	sub := filepath.Dir(b.Write("backend/gemini-config.json", `{"auto_moments": []}`))
	b.Run(testbed.JSON(map[string]string{"last_assistant_message": claudeHedge, "cwd": sub}), "hook")
	b.Write(filepath.Join(userSettings(b), "gemini-config.json"), optOut)
	refused(t, c, `{"query":"q"}`, fault.Disabled)
	wantGeminiAsked(t, b, 0)
}

func TestAFileTakenOutOfGitIsNotReviewed(t *testing.T) {
	t.Parallel()
	b := committedBed(t)
	b.Git("rm", "--cached", "package.json")
	b.Write(".gitignore", "/package.json\n")
	sent := b.Run("", "review", "--dry-run").Stdout
	wantIn(t, sent, ".gitignore")
	wantNotIn(t, sent, "the root's")
}

func TestAnOptOutAboveTheProjectIsReadAfresh(t *testing.T) {
	t.Parallel()
	b, _ := reviewBed(t)
	b.Setenv("GEMINI_IMAGE_TOOL=true")
	above := b.Project
	b.Project = filepath.Dir(b.Write("service/a.go", "package a\n"))
	c := b.Stdio("--claude-hook", "--project-root", ".")
	for rule, kind := range map[string]fault.Kind{optOut: fault.Disabled, `{"enabled": "perhaps"}`: fault.BadSettings} {
		b.Write(filepath.Join(above, "gemini-config.json"), rule)
		refused(t, c, `{"query":"q","force":true}`, kind)
		c.Call("review_changes", `{}`)
		c.Call("generate_image", `{"prompt":"a cart"}`)
		stopEvent(t, c, "s", "", claudeHedge)
		b.Run("", "review", "--project-root", ".")
		if status := testbed.Call[status.Status](c, "gemini_status", `{}`); status.Status == "ready" {
			t.Errorf("with %s the status is ready", rule)
		}
	}
	wantGeminiAsked(t, b, 0)
	testbed.Must(t, os.Remove(filepath.Join(above, "gemini-config.json")))
	answered(t, c, `{"query":"q"}`)
}

// Claude Code itself says what each pattern means.
func TestDenialsAreReadAsClaudeReadsThem(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Git("init")
	b.Write(".claude/settings.json", denying("Read(./a/**)", "Read(/b/**)", "Read(c/*)", "Read(D/)",
		"Read(e/[e-g].txt)",
		"Read(*.log)", "Read(!keep.log)", "Read(f/*.{txt,md})", "Read(g (1).txt)", "Edit(h/**)"))
	b.Write(".claude/settings.local.json", denying("Read(/"+b.Project+"/i/**)", "Read(./j/f.txt)"))
	b.Write(filepath.Join(b.Home, ".claude", "settings.json"), denying("Read(k/**)", "Read(/l/**)"))
	files := []string{"x/a.log", "x/keep.log", "g (1).txt"}
	for _, folder := range strings.Fields("a b c d e f h i j k l") {
		files = append(files, folder+"/f.txt", "sub/"+folder+"/f.txt")
	}
	var turns []claudeTurn
	for _, file := range files {
		turns = append(turns, claudeTurn{
			tool: "Read", input: fmt.Sprintf(`{"file_path":%q}`, b.Write(file, "text of "+file+"\n")),
		})
	}
	api := startMessagesAPI(t, append(turns, claudeTurn{text: "Done."}))
	claudeCode(t, b, api, "-p", "Read them")
	byClaude, byUs := api.seen()[len(files)], b.Run("", "ask", "q", "-f", ".", "--dry-run").Stdout
	wantIn(t, byClaude, "text of x/keep.log", "denied by your permission settings")
	for _, file := range files {
		claude, we := strings.Contains(byClaude, "text of "+file), strings.Contains(byUs, "text of "+file)
		if claude != we {
			t.Errorf("%s: Claude Code reads it: %v; we do: %v", file, claude, we)
		}
	}
}
