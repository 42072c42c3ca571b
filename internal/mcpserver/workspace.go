package mcpserver

import "github.com/mark3labs/mcp-go/mcp"

// withRoot declares the argument by which any client names a worktree.
func withRoot() mcp.ToolOption {
	return mcp.WithString("root", mcp.Description("The path of a git worktree of the project, to read in place of the current one."))
}
