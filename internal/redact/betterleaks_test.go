package redact

import (
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/betterleaks/betterleaks/config"
	"github.com/betterleaks/betterleaks/detect"
)

// example writes a random printable string that re matches.
func example(out *strings.Builder, re *syntax.Regexp, rng *rand.Rand) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 && rng.IntN(2) == 0 {
			out.WriteString(strings.ToLower(string(re.Rune)))
		} else {
			out.WriteString(string(re.Rune))
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out.WriteByte((alnum + "  ")[rng.IntN(len(alnum)+2)])
	case syntax.OpCharClass:
		var choices []rune
		for pair := range slices.Chunk(re.Rune, 2) {
			for c := max(pair[0], ' '); c <= min(pair[1], '~'); c++ {
				choices = append(choices, c)
			}
		}
		if len(choices) == 0 {
			choices = []rune{'\n'}
		}
		out.WriteRune(choices[rng.IntN(len(choices))])
	case syntax.OpAlternate:
		example(out, re.Sub[rng.IntN(len(re.Sub))], rng)
	case syntax.OpQuest, syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		least, most := re.Min, re.Max
		if re.Op != syntax.OpRepeat {
			bounds := map[syntax.Op][2]int{syntax.OpQuest: {0, 1}, syntax.OpStar: {0, 6}, syntax.OpPlus: {1, 30}}[re.Op]
			least, most = bounds[0], bounds[1]
		} else if most < 0 {
			most = least + 40
		}
		// The extremes are where a window that is one byte short would show.
		for range []int{least, most, least + rng.IntN(most-least+1)}[rng.IntN(3)] {
			example(out, re.Sub[0], rng)
		}
	default:
		for _, sub := range re.Sub {
			example(out, sub, rng)
		}
	}
}

// Each rule's regexp generates its own secrets. Whatever betterleaks' detector
// then finds in the whole text must be gone from ours.
func TestFindsWhatBetterleaksFinds(t *testing.T) {
	cfg, err := config.Default()
	if err != nil {
		t.Fatal(err)
	}
	detector := detect.NewDetectorContext(t.Context(), cfg, detect.ValidationOptions{})
	rng := rand.New(rand.NewPCG(1, 2))
	sample := func(id string) string {
		tree, err := syntax.Parse(cfg.Rules[id].Regex.String(), syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		example(&out, tree, rng)
		return out.String()
	}
	padding := strings.Repeat("// é\n", 30)
	compared, missed := map[string]int{}, 0
	for _, r := range loadRules().rules {
		upstream, ok := cfg.Rules[r.ID]
		if !ok || r.filters == nil || r.rank == rankLookalike {
			continue
		}
		for range 8 {
			text := r.Keywords[0] + "\n" + padding + sample(r.ID) + "\n"
			for _, part := range upstream.Components {
				text += cfg.Rules[part.RuleID].Keywords[0] + " " + sample(part.RuleID) + "\n"
			}
			text += padding
			ours := loadRules().scan(text)
			clean, _ := New().Redact(text)
			for _, f := range detector.DetectString(text) {
				if f.RuleID != r.ID {
					continue
				}
				compared[r.ID]++
				same := func(s secret) bool {
					return s.rule == r.ID && strings.Contains(text[s.start:s.end], strings.TrimSpace(f.Secret))
				}
				if !slices.ContainsFunc(ours, same) || len(f.Secret) >= minLiteral && strings.Contains(clean, f.Secret) {
					missed++
					t.Errorf("%s: missed %q in %q", r.ID, f.Secret, f.Match)
				}
			}
		}
	}
	total := 0
	for _, n := range compared {
		total += n
	}
	t.Logf("%d secrets of %d rules, %d missed", total, len(compared), missed)
	if len(compared) < 390 {
		t.Errorf("only %d rules had a secret to compare", len(compared))
	}
}

// Rules compile at first use, so a release of betterleaks that we cannot read
// has to fail here.
func TestEveryRuleCompiles(t *testing.T) {
	set := loadRules()
	for _, r := range set.rules {
		if r.Regex != "" {
			r.shape()
			r.pattern()
		}
		for _, f := range r.filters {
			f()
		}
		if len(r.Keywords) == 0 || len(r.ID) >= maxRuleID || slices.ContainsFunc(r.Keywords, func(k string) bool { return k != strings.ToLower(k) }) {
			t.Errorf("%s: needs a short id and lower-case keywords", r.ID)
		}
	}
	if slices.Max(set.keywords.column[:]) >= columns || len(set.keywords.ends) >= accepting {
		t.Error("the keywords outgrew the automaton's table")
	}
}

// A filter that failed to run would excuse nothing.
func TestFiltersExcuseFalseAlarms(t *testing.T) {
	value := random(10, 32)
	for _, text := range []string{
		"public_key = " + value,              // by the name
		"--mount=type=secret,key=" + value,   // by the line
		"bugsnag({apiKey: '" + value + "'})", // by the provider
		"key = example" + value,              // by a stop word
		"npm_" + strings.Repeat("ab", 18),    // by entropy
	} {
		if clean, _ := New().Redact(text); clean != text {
			t.Errorf("%q became %q", text, clean)
		}
	}
}
