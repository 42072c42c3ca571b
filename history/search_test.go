package history

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func filled(t testing.TB, n int) *Store {
	entries := make([]Entry, n)
	for i := range entries {
		entries[i] = saying(design, fmt.Sprint("e", i), strings.Repeat(fmt.Sprintf("word%d and some more, ", i%500), 50))
		entries[i].Time = noon.Add(time.Duration(i) * time.Second)
	}
	s := onDisk(t)
	must(s.Import(t.Context(), entries))
	return s
}

func TestSearchIndexesEveryBatch(t *testing.T) {
	const n = 2*indexBatch + 1
	s := filled(t, n)
	for range 2 {
		equal(t, "found", len(must(s.Search(t.Context(), Filter{}, "more"))), n)
		must(s.Clear(t.Context(), window))
	}
}

// BenchmarkFirstSearch includes building the index, which every clear empties.
func BenchmarkFirstSearch(b *testing.B) {
	for _, n := range []int{2_500, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := filled(b, n)
			for b.Loop() {
				must(s.Search(b.Context(), Filter{Limit: 20}, "word7"))
				b.StopTimer()
				must(s.Clear(b.Context(), window))
				b.StartTimer()
			}
		})
	}
}
