package window

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// project makes a repository of Go-like files of 5 KB, twenty to a folder.
func project(b *testing.B, count int) string {
	b.Helper()
	tree := files{".gitignore": "*.log\n"}
	for i := range count {
		var text strings.Builder
		for j := 0; text.Len() < 5000; j++ {
			fmt.Fprintf(&text, "// Handle%dx%d serves one request.\n"+
				"func Handle%[1]dx%[2]d(ctx context.Context, key string) error {\n"+
				"\treturn store.Put(ctx, key, %[2]d)\n}\n\n", i, j)
		}
		tree[fmt.Sprintf("src/area%d/pkg%d/file%d.go", i/1000, i/20, i)] = text.String()
	}
	root := tree.Folder(b)
	testbed.MustGit(b, root, "init", "-q")
	testbed.MustGit(b, root, "add", "-A")
	return root
}

// BenchmarkAttach attaches 200 files of 1 MB in all. One request cannot hold ten
// times as much, so the scale runs from a tenth, and ten times is a refusal.
func BenchmarkAttach(b *testing.B) {
	for _, count := range []int{20, 200, 2000} {
		b.Run(fmt.Sprint(count, "files"), func(b *testing.B) {
			w := Folder(project(b, count), redact.New())
			for b.Loop() {
				_, err := w.NewReader(nil).Attach(b.Context(), Files{Required: []string{"src"}})
				if err != nil && (count < 2000 || !fault.Is(err, fault.TooLarge)) {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkSearch times a Reader's first search, which also lists the files,
// in turn with git grep, and reports the ratio of the two.
func BenchmarkSearch(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count, "files"), func(b *testing.B) {
			root := project(b, count)
			for _, c := range [][2]string{
				{"word", "Handle9876x3"}, {"anycase", "(?i)handle9876X3"}, {"regexp", `func \w+9876x3\(`},
				{"either", "Handle9876x3|NoSuchName"}, {"common", `Put\(\w+, \w+, \d{3}|9876x3`},
				{"noword", `[A-Z][a-z]+[89]{4}[x-z]3`},
			} {
				b.Run(c[0], func(b *testing.B) {
					var grep time.Duration
					for b.Loop() {
						got := use(newReader(root), searchArgs{Pattern: c[1]})
						if !strings.Contains(got, "| func Handle") {
							b.Fatal(got)
						}
						b.StopTimer()
						start := time.Now()
						testbed.Must(b, exec.Command("git", "-C", root, "grep", "-nIP", c[1]).Run())
						grep += time.Since(start)
						b.StartTimer()
					}
					b.ReportMetric(float64(b.Elapsed())/float64(grep), "x-git-grep")
				})
			}
		})
	}
}
