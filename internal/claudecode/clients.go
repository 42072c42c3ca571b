package claudecode

import (
	"encoding/json"
	"fmt"
)

// OtherClients returns the entries to paste into MCP clients that have no Stop
// hook. They start a server in no particular folder, so each names the project.
func OtherClients(binary, project string) string {
	entry := func(key, root string) []byte {
		text, _ := json.Marshal(map[string]map[string]server{key: {name: {Type: "stdio", Command: binary, Args: []string{"--project-root", root}}}}) // strings always marshal
		return text
	}
	return fmt.Sprintf("Claude Desktop (claude_desktop_config.json):\n  %s\nCursor (.cursor/mcp.json):\n  %s\nVS Code (.vscode/mcp.json):\n  %s\n",
		entry("mcpServers", project), entry("mcpServers", "${workspaceFolder}"), entry("servers", "${workspaceFolder}"))
}
