package window

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestReadFilePagesThroughALargeFile(t *testing.T) {
	line := "\tsay(\"" + strings.Repeat("x", 60) + "\")"
	v := visit(files{"a.go": strings.Repeat(line+"\n", 1000)}.folder(t))
	next, shown := regexp.MustCompile(`start_line (\d+)`), 0
	for start := 1; ; {
		got := use(v, readCall{Path: "a.go", StartLine: start})
		if cost(got) > maxResultBytes {
			t.Fatalf("a result of %d bytes", cost(got))
		}
		shown += strings.Count(got, line)
		m := next.FindStringSubmatch(got)
		if m == nil {
			break
		}
		start, _ = strconv.Atoi(m[1])
	}
	equal(t, shown, 1000)
	contains(t, use(v, readCall{Path: "a.go", StartLine: 1001}), "error: a.go has no lines in that range; its last line is 1000")
}

func TestVeryLongLines(t *testing.T) {
	long := strings.Repeat("é", 50_000) + "needle" + strings.Repeat("é", 50_000)
	v := visit(files{"min.js": long + "\nshort\n"}.folder(t))
	contains(t, use(v, readCall{Path: "min.js"}), "é [cut]\n", "Line 1 has 200006 bytes and was cut", "start_line 2")
	contains(t, strings.Join(v.Notes(), ""), "Line 1 of min.js")
	contains(t, use(v, searchCall{Pattern: "needle"}), "1| [cut] é", "éneedleé", "é [cut]\n")
	contains(t, attach(t, v, "min.js"), long)
}

func TestBudget(t *testing.T) {
	root := files{"a.txt": strings.Repeat("some words on a line\n", 5000), "b.txt": "b\n"}.repository(t)
	for prompt, most := range map[int]int{1000: 256<<10 - 1000, 150 << 10: 106 << 10, 1 << 20: 64 << 10} {
		v := visit(root)
		v.Allow(prompt)
		results := make([]string, 12)
		var calls sync.WaitGroup
		for i := range results {
			calls.Go(func() { results[i] = use(v, readCall{Path: "a.txt"}) })
		}
		calls.Wait()
		if total := cost(strings.Join(results, "")); total > most || total < most*3/4 {
			t.Errorf("after a prompt of %d bytes the results came to %d, want just under %d", prompt, total, most)
		}
		contains(t, use(v, listCall{}), "answer now with what you have")
		contains(t, strings.Join(v.Notes(), ""), "reached the limit")
	}

	v := visit(root)
	v.Allow(1 << 20)
	if got := use(v, searchCall{Pattern: "."}); cost(got) > 2048 {
		t.Errorf("the CLI would later cut a search result of %d bytes", cost(got))
	}
	for range maxCalls - 1 {
		contains(t, use(v, readCall{Path: "b.txt"}), "1| b")
	}
	contains(t, use(v, readCall{Path: "b.txt"}), "answer now")
}

func TestListGlobs(t *testing.T) {
	root := files{"a.go": "", "src/b.go": "", "src/c.md": "", "app/[id]/p.tsx": ""}.repository(t)
	v := visit(root)
	for glob, want := range map[string]string{
		"*.go": "a.go\nsrc/b.go\n", "./*.go": "a.go\n", "src/": "src/b.go\nsrc/c.md\n", "src/**/*.md": "src/c.md\n", "b.go": "src/b.go\n",
		"app/[id]": "app/[id]/p.tsx\n", root + "/src/*.go": "src/b.go\n", "../*": "No files match.", "[": "error: [ is not a valid glob",
	} {
		equal(t, use(v, listCall{Glob: glob}), want)
	}
}

func TestLargeResultsSayWhatTheyLeaveOut(t *testing.T) {
	tree := files{"top.go": strings.Repeat("top\n", 60)}
	for i := range 600 {
		tree[fmt.Sprintf("pkg/p%d/a_file_with_quite_a_long_name_%03d.go", i%2, i)] = "hit\n"
	}
	v := visit(tree.folder(t))
	equal(t, use(v, listCall{}), "pkg/p0/ (300 files)\npkg/p1/ (300 files)\ntop.go\n")
	got := use(v, searchCall{Pattern: "hit"})
	contains(t, got, "name_000.go\n1| hit\n", "more lines match")
	equal(t, len(v.FilesRead()), strings.Count(got, "1| hit"))
	contains(t, use(v, searchCall{Pattern: "top"}), "50| top\n(10 more lines match in this file)")
}
