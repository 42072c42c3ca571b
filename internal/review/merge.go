package review

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// merge sorts findings, worst first, and leaves one for each spot. A second
// finding there is dropped if it says the same, and otherwise joins the first.
func merge(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.rank(), b.Severity.rank()), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	})
	merged := []Finding{}
	for _, f := range findings {
		i := slices.IndexFunc(merged, f.sharesSpot)
		if i < 0 {
			merged = append(merged, f)
			continue
		}
		kept := &merged[i]
		same := alike(kept.Title, f.Title)
		switch {
		case same && kept.Suggestion == "" && kept.Line == f.Line && kept.EndLine == f.EndLine:
			kept.Suggestion, kept.Replaces = f.Suggestion, f.Replaces
		case !same:
			also := "\n\nAlso (" + string(f.Severity) + "): " + f.Title + "\n\n" + f.Body
			if f.Suggestion != "" && f.Suggestion != kept.Suggestion {
				also += "\n\n" + fenced("", f.Suggestion)
			}
			if also = strings.TrimRight(also, "\n"); !strings.Contains(kept.Body, also) {
				kept.Body += also
			}
		}
	}
	return merged
}

func (f Finding) sharesSpot(other Finding) bool {
	if f.Path != other.Path || f.Place != other.Place || f.Line > other.EndLine || other.Line > f.EndLine {
		return false
	}
	return alike(f.Title, other.Title) || f.Place != Nowhere && f.Line == other.Line && f.EndLine == other.EndLine
}

// alike reports whether two titles have three quarters of their words in common.
func alike(a, b string) bool {
	words := func(title string) []string {
		list := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		slices.Sort(list)
		return slices.Compact(list)
	}
	first, second := words(a), words(b)
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(first, second))))
	return 4*(len(first)+len(second)-len(all)) >= 3*len(all)
}
