package uncertainty

import "testing"

// Phrases compile at first use, so a broken one would otherwise wait for a reply to find it.
func TestEveryPhraseCompilesAndHasAFirstWord(t *testing.T) {
	for word, phrases := range phrasesByWord() {
		for _, p := range phrases {
			if p.rest(); word == "" {
				t.Errorf("a phrase of %q has no first word", p.cue.name)
			}
		}
	}
}
