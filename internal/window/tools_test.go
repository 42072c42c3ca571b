package window

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func TestReadFilePagesThroughALargeFile(t *testing.T) {
	line := "\tsay(\"" + strings.Repeat("x", 60) + "\")"
	v := newReader(files{"a.go": strings.Repeat(line+"\n", 1000)}.Folder(t))
	next, shown := regexp.MustCompile(`start_line (\d+)`), 0
	for start := 1; ; {
		got := use(v, readArgs{Path: "a.go", StartLine: start})
		if text.JSONSize(got) > maxReadBytes {
			t.Fatalf("a result of %d bytes", text.JSONSize(got))
		}
		shown += strings.Count(got, line)
		m := next.FindStringSubmatch(got)
		if m == nil {
			break
		}
		start, _ = strconv.Atoi(m[1])
	}
	equal(t, shown, 1000)
	contains(t, use(v, readArgs{Path: "a.go", StartLine: 1001}),
		"error: a.go has no lines in that range; its last line is 1000")
}

func TestVeryLongLines(t *testing.T) {
	long := strings.Repeat("é", 50_000) + "needle" + strings.Repeat("é", 50_000)
	v := newReader(files{"min.js": long + "\nshort\n"}.Folder(t))
	contains(t, use(v, readArgs{Path: "min.js"}), "é […]\n", "Line 1 has 200006 bytes and was cut", "start_line 2")
	contains(t, strings.Join(v.Notes(), ""), "Line 1 of min.js")
	contains(t, use(v, searchArgs{Pattern: "needle"}), "1| […] é", "éneedleé", "é […]\n")
	contains(t, attach(t, v, "min.js"), long)
}

func TestListGlobs(t *testing.T) {
	root := files{"a.go": "", "src/b.go": "", "src/c.md": "", "app/[id]/p.tsx": ""}.Repository(t)
	v := newReader(root)
	for glob, want := range map[string]string{
		"*.go": "a.go\nsrc/b.go\n", "./*.go": "a.go\n", "src/": "src/b.go\nsrc/c.md\n", "src/**/*.md": "src/c.md\n",
		"b.go":     "src/b.go\n",
		"app/[id]": "app/[id]/p.tsx\n", root + "/src/*.go": "src/b.go\n", "../*": "No files match.",
		"[": "error: [ is not a valid glob",
	} {
		equal(t, use(v, listArgs{Glob: glob}), want)
	}
}

func TestLargeResultsSayWhatTheyLeaveOut(t *testing.T) {
	tree := files{"top.go": strings.Repeat("top\n", 60)}
	for i := range 600 {
		tree[fmt.Sprintf("pkg/p%d/a_file_with_quite_a_long_name_%03d.go", i%2, i)] = "hit\n"
	}
	v := newReader(tree.Folder(t))
	equal(t, use(v, listArgs{}), "pkg/p0/ (300 files)\npkg/p1/ (300 files)\ntop.go\n")
	got := use(v, searchArgs{Pattern: "hit"})
	contains(t, got, "name_000.go\n1| hit\n", "more lines match")
	equal(t, len(v.FilesRead()), strings.Count(got, "1| hit"))
	contains(t, use(v, searchArgs{Pattern: "top"}), "50| top\n(10 more lines match in this file)")
}

func TestToolsAreCheapToDescribe(t *testing.T) {
	declared, err := json.Marshal(new(Reader).Tools())
	testbed.Must(t, err)
	if len(declared) > 1100 {
		t.Errorf("the tools add %d bytes to every request", len(declared))
	}
}
