package uncertainty

import "testing"

// Phrases compile at first use, so a broken one would otherwise panic only on some replies.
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
