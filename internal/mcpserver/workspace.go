package mcpserver

import (
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const (
	// maxAnnounced bounds the announcements that are kept, because a call that the user denies never arrives.
	maxAnnounced = 1000
	// rootsTimeout keeps a client that never answers from holding up a call.
	rootsTimeout = 2 * time.Second
)

// An announcement is Claude Code's notice of the folder that a call is made from.
type announcement struct {
	Dir       string `json:"cwd"`
	ToolUseID string `json:"tool_use_id"`
}

// announcements are kept by call, because parallel subagents work in different folders.
type announcements struct {
	mu     sync.Mutex
	recent []announcement
}

func (a *announcements) add(call announcement) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent = append(a.recent[max(len(a.recent)-maxAnnounced, 0):], call)
}

// dir returns the folder that was announced for a call, or "".
func (a *announcements) dir(meta *mcp.Meta) string {
	if meta == nil {
		return ""
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	id, _ := meta.AdditionalFields["claudecode/toolUseId"].(string)
	for _, call := range slices.Backward(a.recent) {
		if id != "" && call.ToolUseID == id {
			return call.Dir
		}
	}
	return ""
}

// withWorkspace gives a call its client's folders. A client that has to be asked
// for them gets a question in place of a result, and then repeats the call.
func (s *Server) withWorkspace(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var roots *mcp.ListRootsResult
		switch {
		case s.HTTP || !hasRoots(ctx) || !needsRoots(request):
		case !server.IsModernRequest(ctx):
			limited, cancel := context.WithTimeout(ctx, rootsTimeout)
			defer cancel()
			roots, _ = s.mcp.RequestRoots(limited, mcp.ListRootsRequest{}) // without them, the project is read
		case len(request.Params.InputResponses) == 0 && request.Params.RequestState == "":
			return server.NewInputRequestBuilder("roots").Roots("roots").ToolResult(), nil
		default:
			roots = server.RootsResponse(request.Params.InputResponses, "roots")
		}
		client := workspace.Client{Dir: s.announced.dir(request.Params.Meta), Opened: folders(roots)}
		return next(workspace.WithClient(ctx, client), request)
	}
}

func hasRoots(ctx context.Context) bool {
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.Modern {
		return info.ClientCapabilities != nil && info.ClientCapabilities.Roots != nil
	}
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo)
	return ok && session.GetClientCapabilities().Roots != nil
}

// needsRoots reports false for a hook that gives its folder itself, which saves a round trip.
func needsRoots(request mcp.CallToolRequest) bool {
	var hook announcement
	if strings.HasPrefix(request.Params.Name, "on_claude_") {
		_ = json.Unmarshal(request.Params.RawArguments, &hook) // the tool reports bad arguments
	}
	return hook.Dir == ""
}

func folders(roots *mcp.ListRootsResult) (paths []string) {
	if roots == nil {
		return nil
	}
	for _, root := range roots.Roots {
		address, err := url.Parse(root.URI)
		if err != nil || address.Scheme != "file" || address.Host != "" && address.Host != "localhost" {
			continue
		}
		path := address.Path
		if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" { // as in /C:/src
			path = drive
		}
		paths = append(paths, filepath.FromSlash(path))
	}
	return paths
}

// announce remembers the folder of the call that Claude Code is about to make.
func (s *Server) announce(_ context.Context, call announcement) (any, *fault.Error) {
	const longest = 4096
	if len(call.Dir)+len(call.ToolUseID) <= longest {
		s.announced.add(call)
	}
	return struct{}{}, nil
}
