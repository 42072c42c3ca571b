package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestToolReference(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_IMAGE_TOOL=true")
	listed := testbed.Decode[struct {
		Tools []struct {
			Name, Description string
			InputSchema       struct {
				Required   []string
				Properties map[string]struct {
					Type, Description string
					Enum              []string
					Default           *bool
				}
			}
		}
	}](t, string(b.Stdio().Request("tools/list", "{}").Result))

	var page strings.Builder
	page.WriteString("# MCP tools\n\n" +
		"<!-- Generated from the code: go test ./e2e -run TestToolReference -update -->\n\n" +
		"An agent sees these tools and descriptions. The same tools are served over stdio and [HTTP](http.md).\n" +
		"Their results are described under [Consultations](consulting.md#the-result) and\n" +
		"[How a review works](review-rules.md#the-json-result).\n\n" +
		"`generate_image` is offered only if the `image_tool` setting is on. A server started with\n" +
		"`--claude-hook` has further tools, which only Claude Code's hooks call.\n")
	for _, tool := range listed.Tools {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", tool.Name, tool.Description)
		if len(tool.InputSchema.Properties) > 0 {
			page.WriteString("\n| Argument | Type | Meaning |\n|---|---|---|\n")
		}
		for _, name := range slices.Sorted(maps.Keys(tool.InputSchema.Properties)) {
			p := tool.InputSchema.Properties[name]
			switch {
			case slices.Contains(tool.InputSchema.Required, name):
				p.Type += ", required"
			case p.Default != nil:
				p.Type += fmt.Sprintf(", default %v", *p.Default)
			case len(p.Enum) > 0:
				p.Type = "`" + strings.Join(p.Enum, "`, `") + "`"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", name, p.Type, p.Description)
		}
	}
	golden(t, "../docs/tools.md", page.String())
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testbed.Must(t, err)
	return string(data)
}

func TestEveryErrorKindIsInTheManual(t *testing.T) {
	t.Parallel()
	manual := readFile(t, "../docs/troubleshooting.md")
	kinds := regexp.MustCompile(`Kind = "(\w+)"`).FindAllStringSubmatch(readFile(t, "../consult/fault/fault.go"), -1)
	if len(kinds) == 0 {
		t.Error("no kind was found in the source")
	}
	for _, kind := range kinds {
		wantIn(t, manual, "`"+kind[1]+"`")
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../docs/*.md")
	testbed.Must(t, err)
	for _, page := range append(pages, "../README.md", "../CONTRIBUTING.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(readFile(t,
			page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			headings := strings.NewReplacer(" ", "-", "`", "", ",", "").Replace(strings.ToLower(readFile(t, target)))
			if link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: there is no %s", page, link[0])
			}
		}
	}
}
