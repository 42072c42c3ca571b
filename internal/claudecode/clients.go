package claudecode

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// OtherClients returns the entries to paste into MCP clients that have no
// hooks. They start a server in no particular folder, so each names the project.
func OtherClients(binary, project string, environ []string) string {
	entry := func(key, root string) string {
		return quoted(map[string]map[string]server{key: {name: {Type: "stdio", Command: binary, Args: []string{"--project-root", root}}}})
	}
	// Codex gives a tool 60 seconds unless told otherwise, and a review takes longer.
	codex := fmt.Sprintf("[mcp_servers.%s]\n  command = %s\n  args = %s\n  env_vars = %s\n  tool_timeout_sec = 600",
		name, quoted(binary), quoted([]string{"--project-root", project}), quoted(passedOn(environ)))
	return fmt.Sprintf("Claude Desktop (claude_desktop_config.json):\n  %s\nCursor (.cursor/mcp.json):\n  %s\nVS Code (.vscode/mcp.json):\n  %s\n"+
		"Codex (.codex/config.toml):\n  %s\n",
		entry("mcpServers", project), entry("mcpServers", "${workspaceFolder}"), entry("servers", "${workspaceFolder}"), codex)
}

// passedOn names the variables that the server needs from Codex, which hands over only those that are listed.
func passedOn(environ []string) []string {
	names := []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI",
		"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_APPLICATION_CREDENTIALS", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"}
	others := []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENROUTER_API_KEY", "XAI_API_KEY", "DEEPSEEK_API_KEY", "OLLAMA_HOST", "CUSTOM_API_URL", "CUSTOM_API_KEY",
		"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR", "CLOUDSDK_CONFIG", "DBUS_SESSION_BUS_ADDRESS"}
	for _, entry := range environ {
		variable, _, _ := strings.Cut(entry, "=")
		if text.HasAnyPrefix(variable, "GEMINI_", "GOOGLE_") || strings.HasSuffix(strings.ToUpper(variable), "_PROXY") || slices.Contains(others, variable) {
			names = text.AppendNew(names, variable)
		}
	}
	return names
}

// quoted writes strings, and lists of them, in a way that is both JSON and TOML.
func quoted(value any) string {
	encoded, _ := json.Marshal(value) // strings always marshal
	return string(encoded)
}
