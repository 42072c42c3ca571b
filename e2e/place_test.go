package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func committedBed(t *testing.T) *testbed.Bed {
	b := testbed.New(t)
	b.Git("init")
	b.Write("package.json", "the root's\n")
	b.Write("backend/package.json", "the backend's\n")
	b.Write("backend/only.go", "package only\n")
	b.Git("add", ".")
	b.Git("commit", "-m", "Start")
	return b
}

// withoutHooks is the server as an entry made by hand gives it, under the plugin's name.
var withoutHooks = []string{
	"--mcp-config", `{"mcpServers":{"plugin_gemini-consult_gemini-consult":{"command":"gemini-consult"}}}`,
}

func TestClaudeHasItsWorktreeReviewed(t *testing.T) {
	t.Parallel()
	enter := claudeTurn{tool: "EnterWorktree", input: `{"name":"task"}`}
	delegate := claudeTurn{
		tool: "Agent", input: `{"description":"Edit","prompt":"Edit ` +
			`it","isolation":"worktree","run_in_background":false}`,
	}
	for name, c := range map[string]struct {
		flags []string
		move  claudeTurn
	}{"EnterWorktree": {withPlugin, enter}, "EnterWorktree, no hook": {withoutHooks, enter},
		"isolated subagent": {withPlugin, delegate}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := committedBed(t)
			b.Write("main.go", "edit in the main checkout\n")
			b.Say(testbed.Opinion("", `{"summary":"Fine.","findings":[]}`))
			api := startMessagesAPI(t, []claudeTurn{c.move,
				{tool: "Bash", input: `{"command":"echo edit in the worktree >> package.json"}`},
				{tool: pluginTool + "review_changes", input: `{}`}, {text: "Done."}})
			claudeCode(t, b, api, append([]string{"-p", "Go", "--allowedTools",
				"EnterWorktree,Agent,Bash,Edit," + pluginTool + "review_changes"}, c.flags...)...)
			wantIn(t, b.Last().Text(), "edit in the worktree")
			wantNotIn(t, b.Last().Text(), "edit in the main checkout")
			wantIn(t, api.seen()[3], `\"root\":\"`+filepath.Join(b.Project, ".claude", "worktrees"))
		})
	}
}

func TestClaudeAttachesFromItsOtherFolders(t *testing.T) {
	t.Parallel()
	b := committedBed(t)
	beside := func(name string) string { return filepath.Join(filepath.Dir(b.Project), name) }
	added, listed := b.Write(beside("added/a.txt"), "from --add-dir"),
		b.Write(beside("listed/a.txt"), "from the settings")
	plan := b.Write(filepath.Join(b.Home, ".claude", "plans", "plan.md"), "from the plan")
	b.Write(".claude/settings.local.json", `{"permissions":{"additionalDirectories":["../listed"],`+
		`"deny":["Read(*.csv)"]}}`)
	turns := []claudeTurn{
		{tool: pluginTool + "consult_gemini", input: `{"query":"q","files":` +
			testbed.JSON([]string{added, listed, plan}) + `}`},
	}
	for _, file := range []string{
		beside("other/a.txt"), beside("added/.env"), beside("added/a.csv"),
		filepath.Join(b.Home, ".claude", "notes.md"),
	} {
		turns = append(turns, claudeTurn{
			tool: turns[0].tool, input: fmt.Sprintf(`{"query":"q","files":[%q]}`, b.Write(file, "closed")),
		})
	}
	api := startMessagesAPI(t, append(turns, claudeTurn{text: "Done."}))
	claudeCode(t, b, api, append([]string{"-p", "Go", "--add-dir", filepath.Dir(added), "--allowedTools",
		turns[0].tool}, withPlugin...)...)
	wantGeminiAsked(t, b, 1)
	wantIn(t, b.Last().Text(), "from --add-dir", "from the settings", "from the plan")
}

// openFolders answers a server's request for the client's roots.
type openFolders []string

func (folders openFolders) ListRoots(context.Context, mcp.ListRootsRequest) (*mcp.ListRootsResult, error) {
	var result mcp.ListRootsResult
	for _, dir := range folders {
		result.Roots = append(result.Roots, mcp.Root{URI: (&url.URL{Scheme: "file", Path: dir}).String()})
	}
	return &result, nil
}

func TestAnOlderClientIsAskedForItsFolders(t *testing.T) {
	t.Parallel()
	b := committedBed(t)
	b.Setenv("GEMINI_ENGINE=api")
	tree, added := filepath.Join(b.Temp, "tree"), b.Write(filepath.Join(b.Temp, "my notes", "a.txt"),
		"from an added folder")
	b.Git("worktree", "add", tree)
	server := transport.NewStdioWithOptions("gemini-consult", nil, nil, transport.WithCommandFunc(
		func(context.Context, string, []string, []string) (*exec.Cmd, error) { return b.Command(), nil }))
	c := client.NewClient(server, client.WithRootsHandler(openFolders{tree, filepath.Dir(added)}))
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	testbed.Must(t, c.Start(ctx))
	defer c.Close()
	_, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: "2025-06-18"}})
	testbed.Must(t, err)
	reply, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: "consult_gemini", Arguments: map[string]any{"query": "q", "files": []string{added}},
	}})
	testbed.Must(t, err)
	result := testbed.Decode[consult.Result](t, testbed.JSON(reply.StructuredContent))
	if result.Status != "success" || result.Root != tree {
		t.Errorf("got %+v", result)
	}
	wantIn(t, b.Last().Text(), "from an added folder")
}

func TestAPathIsNeverGuessed(t *testing.T) {
	t.Parallel()
	b := committedBed(t)
	b.Setenv("CLAUDE_PROJECT_DIR=" + filepath.Join(b.Project, "backend"))
	c := b.Stdio()
	for _, spec := range []string{"package.json", "package.json:1", "*.json"} {
		wantIn(t, refused(t, c, `{"query":"q","files":["`+spec+`"]}`, fault.InvalidArgument).Error.Hint,
			filepath.Join(b.Project, "backend", spec))
	}
	result := answered(t, c, `{"query":"q","files":["only.go","*.go","backend/package.json","../package.json"]}`)
	if !slices.Equal(result.FilesRead, []string{"backend/only.go", "backend/package.json", "package.json"}) ||
		result.Root != b.Project {
		t.Errorf("read %q in %s", result.FilesRead, result.Root)
	}
}

func TestOnlyAWorktreeCanBeNamed(t *testing.T) {
	t.Parallel()
	b := committedBed(t)
	tree, other := filepath.Join(b.Temp, "tree"), filepath.Join(b.Temp, "other")
	b.Git("worktree", "add", tree)
	b.Write(filepath.Join(other, ".git"), "gitdir: "+filepath.Join(b.Project, ".git", "worktrees", "tree"))
	c := b.Stdio("--project-root", "backend")
	for _, root := range []string{other, b.Home, "/", "missing"} {
		refused(t, c, fmt.Sprintf(`{"query":"q","root":%q}`, root), fault.FileRefused)
	}
	refused(t, c, fmt.Sprintf(`{"query":"q","root":%q,"files":["../package.json"]}`, tree), fault.FileRefused)
	if root := answered(t, c, fmt.Sprintf(`{"query":"q","root":%q}`, tree)).Root; root != filepath.Join(tree,
		"backend") {
		t.Errorf("root is %s", root)
	}
}

func TestAServerInTheHomeFolderSendsNoFile(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Project = b.Home
	b.Write("diary.txt", "dear diary")
	c := b.Stdio()
	refused(t, c, `{"query":"q","files":["diary.txt"]}`, fault.FileRefused)
	refused(t, c, `{"query":"q","root":".","files":["diary.txt"]}`, fault.FileRefused)
	wantIn(t, notes(answered(t, c, `{"query":"q"}`)), "home folder", "--project-root")
	wantIn(t, b.Run("", "ask", "q", "-f", "diary.txt", "--dry-run").Stdout, "dear diary")
}

func TestOffStaysOff(t *testing.T) {
	t.Parallel()
	for name, turnOff := range map[string]func(*testbed.Bed){
		"by the tool": func(b *testbed.Bed) { b.Stdio().Call("toggle_gemini_auto_consult", `{"enable":false}`) },
		"in a store of version 1": func(b *testbed.Bed) {
			store := history.New(b.State, b.Project)
			_, err := store.Stats(b.T.Context()) // which creates it
			testbed.Must(b.T, errors.Join(err, store.Close()))
			db, err := sql.Open("sqlite", store.Path())
			testbed.Must(b.T, err)
			_, err = db.Exec(`INSERT INTO marks VALUES ('toggle', 0)`)
			testbed.Must(b.T, errors.Join(err, db.Close()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := committedBed(t)
			main, tree := b.Project, filepath.Join(b.Temp, "tree")
			b.Git("worktree", "add", tree)
			turnOff(b)
			hook := func(dir string) {
				b.Project = dir
				b.Run(testbed.JSON(map[string]string{"last_assistant_message": claudeHedge, "cwd": dir}), "hook")
			}
			hook(tree)
			store := history.New(b.State, main).Path()
			_ = os.Remove(store + "-wal")
			b.Write(store, "this is no database, and has not been for a while")
			hook(main)
			hook(main)
			wantGeminiAsked(t, b, 0)
			b.Stdio().Call("toggle_gemini_auto_consult", `{}`)
			hook(tree)
			wantGeminiAsked(t, b, 1)
		})
	}
}
