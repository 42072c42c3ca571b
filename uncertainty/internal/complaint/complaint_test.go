package complaint

import (
	"strings"
	"testing"
)

// Phrases compile at first use, so a broken one would otherwise panic only on some prompts.
func TestEveryPhraseCompilesAndHasAFirstWord(t *testing.T) {
	for word, phrases := range phrasesByWord() {
		for _, p := range phrases {
			p.Match(nil)
			if word == "" {
				t.Errorf("a phrase of %q has no first word", p.Value.name)
			}
		}
	}
}

func TestTableWasFittedToTheseSigns(t *testing.T) {
	priors := Priors()
	for name := range priors {
		if _, ok := Embedded()[name]; !ok {
			t.Errorf("weights.tsv lacks %s: run uncertainty/internal/train", name)
		}
	}
	for name := range Embedded() {
		if _, ok := priors[name]; !ok && (name[0] == '@' || strings.Count(name, " ") > 1) {
			t.Errorf("%q in weights.tsv is not a sign, a word or a pair", name)
		}
	}
}
