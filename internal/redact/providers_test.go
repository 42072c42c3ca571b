package redact

import (
	"encoding/base64"
	"encoding/hex"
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
	whole := detect.NewDetectorContext(t.Context(), cfg, detect.ValidationOptions{})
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
	padding := strings.Repeat("// é\n", 300)
	total, compared, missed := 0, map[string]bool{}, 0
	for _, id := range cfg.OrderedRules {
		r := cfg.Rules[id]
		if unused(r) {
			continue
		}
		for range 4 {
			text := padding + r.Keywords[0] + "\n" + sample(id) + "\n"
			for _, part := range r.Components {
				text += cfg.Rules[part.RuleID].Keywords[0] + " " + sample(part.RuleID) + "\n"
			}
			clean, _ := New().Redact(text + padding)
			for _, f := range whole.DetectString(text) {
				if f.RuleID != id || len(f.Secret) < 22 { // a shorter one need not look random
					continue
				}
				total++
				compared[id] = true
				if strings.Contains(clean, f.Secret) {
					missed++
					t.Errorf("%s: missed %q in %q", id, f.Secret, f.Match)
				}
			}
		}
	}
	t.Logf("%d secrets of %d rules, %d missed", total, len(compared), missed)
	if len(compared) < 380 {
		t.Errorf("only %d rules had a secret to compare", len(compared))
	}
}

func TestARepeatedPatternIsNoToken(t *testing.T) {
	text := "npm_" + strings.Repeat("a1", 18)
	if clean, _ := New().Redact(text); clean != text {
		t.Errorf("%q became %q", text, clean)
	}
}

func TestOrdinaryQuestionNeedsNoProviderRules(t *testing.T) {
	const question = "Does gemini-2.5-flash in internal/engine/geminicli leak the API key? See " +
		"handleIncomingRequest and sha256."
	for _, piece := range pieces(question) {
		t.Errorf("%q would be searched", piece.in(question))
	}
}

func TestTokenAtEveryPlaceInAPiece(t *testing.T) {
	token, filler := "npm_"+strings.ToLower(randomText(1, 36)), strings.Repeat(randomText(2, 19)+" ", 120)
	for at := 0; at < len(filler); at += 7 {
		if clean, _ := New().Redact(filler[:at] + " " + token + " " + filler); strings.Contains(clean, token[30:]) {
			t.Fatalf("survived at %d", at)
		}
	}
}

func TestEncodedSecrets(t *testing.T) {
	token := "ghp_" + randomText(1, 36)
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for _, encoded := range []string{
		encode(token), encode("me:" + token + "\n"), encode(encode(token)), hex.EncodeToString([]byte(token)),
		strings.Replace(token, "_", "%5F", 1), strings.Replace(token, "_", `\u005f`, 1),
	} {
		if clean, _ := check(t, New(), "see x="+encoded+" here"); clean != "see x=[REDACTED:github-pat] here" {
			t.Errorf("%q became %q", encoded, clean)
		}
	}
}

func TestOnlyRecognisedSecretsAreCertain(t *testing.T) {
	for text, certain := range map[string]bool{
		"ghp_" + randomText(1, 36):                   true,
		"ya29." + randomText(1, 60):                  true,
		"token = npm_" + randomText(1, 36):           true,
		begin + "\n" + randomText(1, 64):             true,
		"xK9mQ2vL7pR4":                               true,
		"ghp_" + strings.Repeat("x", 36):             false,
		"AKIA" + "IOSFODNN7EXAMPLE":                  false,
		"POSTGRES_PASSWORD: postgres":                false,
		"api_key = " + randomText(1, 32):             false,
		"adafruit = " + randomText(1, 32):            false,
		"mongodb://a:" + randomText(1, 12) + "@db/x": false,
		"eyJ" + randomText(1, 30) + ".eyJ" + randomText(2, 30) + "." + randomText(3, 43): false,
	} {
		if _, found := check(t, New("xK9mQ2vL7pR4"), text); len(found) != 1 || found[0].Certain != certain {
			t.Errorf("%q: found %v, want one with Certain %v", text, found, certain)
		}
	}
}
