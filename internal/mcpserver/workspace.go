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

// roots returns the folders that a call's client has open, or nil. mustAsk says that the client gives them only if a
// call is answered with a question for them.
func (s *Server) roots(ctx context.Context, request mcp.CallToolRequest) (roots *mcp.ListRootsResult, mustAsk bool) {
	switch {
	case s.HTTP || !hasRoots(ctx) || !needsRoots(request):
		return nil, false
	case !server.IsModernRequest(ctx):
		ctx, cancel := context.WithTimeout(ctx, rootsTimeout)
		defer cancel()
		// If the client does not answer, the project is read.
		roots, _ = s.mcp.RequestRoots(ctx, mcp.ListRootsRequest{})
		return roots, false
	}
	answers := request.Params.InputResponses
	return server.RootsResponse(answers, "roots"), len(answers) == 0 && request.Params.RequestState == ""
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
		// The tool itself reports bad arguments.
		_ = json.Unmarshal(request.Params.RawArguments, &hook)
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
		// On Windows the path has a slash before its drive, as in /C:/src.
		if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
			path = drive
		}
		paths = append(paths, filepath.FromSlash(path))
	}
	return paths
}

// announce remembers the folder of the call that Claude Code is about to make.
func (s *Server) announce(_ context.Context, call announcement) (any, error) {
	const longest = 4096
	if len(call.Dir)+len(call.ToolUseID) <= longest {
		s.announced.add(call)
	}
	return struct{}{}, nil
}
