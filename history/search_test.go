package history

import (
	"fmt"
	"strings"
	"testing"
)

func TestSearch(t *testing.T) {
	s := closeLater(t, InMemory())
	withFile := saying(window, "b", `Caching is NOT "free": a => b, 使用数据库迁移`)
	withFile.Files = []string{"internal/pool.go"}
	put(s, saying(design, "a", "Use a café cache, e.g. sync.Map"), withFile,
		saying(Conversation{Owner: "other"}, "c", "cache"))
	for text, want := range map[string]string{
		"CACH": "b a", "cafe cache": "a", "sync.Map": "a", "pool.go": "b", "question": "b a", "null": "",
		"cafe OR free": "", "NOT": "b", `"free`: "b", "text:cafe": "", "NEAR(a b)": "", "cafe\x00use": "a",
		"ache": "", "CAFÉ": "a", "cache?": "a", `"use a"`: "a", "map": "a",
		"*": "", "C++": "", "=>": "b", "数据库": "b", "数据库 cafe": "", "'; DROP TABLE entries; --": "",
	} {
		equal(t, text, ids(s.Search(t.Context(), Filter{}, text)), want)
	}
	equal(t, "in a thread", ids(s.Search(t.Context(), Filter{Thread: "design"}, "cach")), "a")
	equal(t, "limited", ids(s.Search(t.Context(), Filter{Limit: 1}, "cach")), "b")
	put(s, saying(design, "d", "cached"))
	equal(t, "added since", ids(s.Search(t.Context(), Filter{}, "cach")), "d b a")
	runSQL(s, "DELETE FROM entries WHERE id = 'a'")
	equal(t, "trimmed since", ids(s.Search(t.Context(), Filter{}, "cach")), "d b")
	_, err := s.Search(t.Context(), Filter{}, " \n")
	wantError(t, err, "nothing to search for", "words")
}

func FuzzSearch(f *testing.F) {
	f.Add(`a" OR ^b* {text}: (`)
	s := closeLater(f, InMemory())
	put(s, entry(design, "a"))
	f.Fuzz(func(t *testing.T, text string) { must(s.Search(t.Context(), Filter{}, "answer "+text)) })
}

func BenchmarkSearch(b *testing.B) {
	s := onDisk(b)
	for i := range LogSize {
		var text strings.Builder
		for j := range 500 {
			fmt.Fprintf(&text, "word%d ", (i*31+j*j)%5000)
		}
		put(s, saying(window, fmt.Sprint(i), text.String()))
	}
	for b.Loop() {
		must(s.Search(b.Context(), Filter{Limit: 20}, "absent"))
	}
}
