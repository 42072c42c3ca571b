package review

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// compareFindings puts the worst first.
func compareFindings(a, b finding.Finding) int {
	return cmp.Or(cmp.Compare(a.Severity.Order(), b.Severity.Order()), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
}

// merge keeps the worst of the findings that say the same of the same lines.
// Different problems on one line stay apart, since each is fixed or dismissed alone.
func merge(found []*finding.Record) []*finding.Record {
	slices.SortStableFunc(found, func(a, b *finding.Record) int { return compareFindings(a.Finding, b.Finding) })
	var merged []*finding.Record
	for _, f := range found {
		i := slices.IndexFunc(merged, func(kept *finding.Record) bool {
			// Two models seldom choose the same words.
			otherModel := len(f.Models) > 0 && !slices.Contains(kept.Models, f.Models[0])
			return within(kept.Finding, 0, f.Finding) && (sameTitle(kept.Title, f.Title) || otherModel && sameSubject(kept.Finding, f.Finding))
		})
		if i < 0 {
			merged = append(merged, f)
			continue
		}
		kept := merged[i]
		kept.Models = text.AppendNew(kept.Models, f.Models...)
		kept.Repeats = cmp.Or(kept.Repeats, f.Repeats)
		if kept.Suggestion == "" && kept.Line == f.Line && kept.EndLine == f.EndLine {
			kept.Suggestion, kept.Replaces = f.Suggestion, f.Replaces
		}
	}
	return merged
}

// within reports whether two findings are at most n lines apart.
func within(f finding.Finding, n int, other finding.Finding) bool {
	sameSide := (f.Place == finding.Deleted) == (other.Place == finding.Deleted) && (f.Place == finding.Nowhere) == (other.Place == finding.Nowhere)
	return f.Path == other.Path && sameSide && f.Line <= other.EndLine+n && other.Line <= f.EndLine+n
}

func splitWords(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// countShared counts the words of a that b has too.
func countShared(a, b []string) int {
	return len(slices.DeleteFunc(distinct(a), func(word string) bool { return !slices.Contains(b, word) }))
}

// sameTitle reports whether two titles have three quarters of their words in common.
func sameTitle(a, b string) bool {
	first, second := splitWords(strings.ToLower(a)), splitWords(strings.ToLower(b))
	return 4*countShared(first, second) >= 3*len(distinct(slices.Concat(first, second)))
}

// sameSubject reports whether one finding mentions over a third of the key words
// in the other's title. Words from the code do not count, as any problem there has them.
func sameSubject(a, b finding.Finding) bool {
	code := keyWords(a.Quote+" "+b.Quote, nil)
	mentions := func(f finding.Finding, title string) bool {
		wanted, said := keyWords(title, code), keyWords(f.Title+" "+f.Body, code)
		return 3*countShared(wanted, said) > len(wanted)
	}
	return sameTitle(a.Title, b.Title) || mentions(a, b.Title) || mentions(b, a.Title)
}

// commonWords say nothing of which problem a finding is about.
const commonWords = " the and for not are was may can has its any all but with when that this from into will does than then " +
	"could would without before after cause causes lead leads possible possibly potential missing check checked wrong " +
	"incorrect bug issue problem error value function code line call still "

// keyWords returns the first letters of the words that tell problems apart, so that "divides" matches "division".
func keyWords(content string, except []string) []string {
	const stemLetters = 4
	var stems []string
	for _, word := range splitWords(content) {
		letters := []rune(strings.ToLower(word))
		stem := string(letters[:min(len(letters), stemLetters)])
		if len(letters) > 2 && !slices.Contains(except, stem) && !strings.Contains(commonWords, " "+string(letters)+" ") {
			stems = append(stems, stem)
		}
	}
	return distinct(stems)
}
