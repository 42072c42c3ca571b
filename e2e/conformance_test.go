//go:build conformance

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// TestConformance runs the scenarios of MCP's own suite that suit any server.
// The rest call tools, prompts and resources that only its sample server has,
// or need capabilities that we do not declare.
func TestConformance(t *testing.T) {
	b := testbed.New(t)
	if finishProgram(b, b.Project, "", "node", "-p", "parseInt(process.versions.node) >= 22") != "true\n" {
		t.Fatal("the conformance suite needs Node.js 22 or newer first on PATH")
	}
	suite := filepath.Join(testbed.NPM(t, "mcp-conformance", "@modelcontextprotocol/conformance", "0.1.16"),
		"node_modules", ".bin", "conformance")
	url := b.HTTP().URL + "/mcp"
	for _, scenario := range []string{
		"server-initialize", "ping", "tools-list", "resources-list", "server-sse-multiple-streams",
		"dns-rebinding-protection",
	} {
		t.Run(scenario, func(t *testing.T) {
			b := testbed.New(t)
			report := finishProgram(b, b.Project, "", suite, "server", "--url", url, "--scenario", scenario)
			t.Log(report)
			wantIn(t, report, ", 0 failed, 0 warnings")
			wantNotIn(t, report, "Passed: 0/")
		})
	}
}
