package complaint

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/uncertainty/internal/phrase"
)

// The labelled prompts were cut at headLength characters, so the weights suit that length.
const (
	headLength = 600
	tailBytes  = 400
)

// bias names the feature that every prompt has.
const bias = "@bias"

// strongPrior is the least prior of a sign that can count as early or brief.
const strongPrior = 1.5

// earlyWords is how far into a prompt a sign counts as early. People lead with
// a complaint, and mention faults in passing later on.
const earlyWords = 12

// briefWords is the length of a prompt that says little besides its sign.
const briefWords = 16

// Features gives a value to each thing that was found in a prompt. The name of
// a sign starts with "@". Any other name is a word or a pair of words.
type Features map[string]float64

// Priors returns the weight that each sign has before any data is seen.
func Priors() map[string]float64 {
	priors := map[string]float64{bias: -3.5, "@early": 0.5, "@brief": 0.5}
	for _, s := range signs() {
		priors["@"+s.name] = s.prior
	}
	return priors
}

var indexedSigns = sync.OnceValues(func() ([]sign, phrase.Index[*sign]) {
	table := signs()
	index := phrase.Index[*sign]{}
	for i := range table {
		for _, source := range table[i].phrases {
			index.Add(source, &table[i])
		}
	}
	return table, index
})

// Extract finds the features at the start of a prompt. From the end of a longer
// one, where a pasted log has its error and people add their own words, it
// takes only the clearest signs.
func Extract(prompt string) Features {
	prompt = strings.TrimSpace(prompt)
	head := fmt.Sprintf("%.*s", headLength, prompt)
	features := extract(head)
	if len(head) == len(prompt) {
		return features
	}
	atEnd := extract(prompt[len(prompt)-tailBytes:])
	table, _ := indexedSigns()
	for _, s := range table {
		if s.atEnd && atEnd["@"+s.name] > 0 {
			features["@"+s.name] = 1
		}
	}
	return features
}

func extract(prompt string) Features {
	prompt = strings.ToLower(text.StripEscapes(prompt))
	prompt = "\n" + strings.NewReplacer("’", "'", "\r", "").Replace(prompt)
	words := normalize(prompt)

	features := wordFeatures(words)
	features[bias] = 1
	features.addPhrases(words)
	table, _ := indexedSigns()
	for _, s := range table {
		if slices.ContainsFunc(s.literals, func(literal string) bool { return strings.Contains(prompt, literal) }) {
			features["@"+s.name] = 1
		}
	}
	return features
}

// wordFeatures scales words and pairs so that a long prompt weighs no more than a short one.
func wordFeatures(words []string) Features {
	features := make(Features, 2*len(words))
	previous := ""
	for _, word := range words {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz?") != "" {
			previous = ""
			continue
		}
		features[word] = 1
		if previous != "" {
			features[previous+" "+word] = 1
		}
		previous = word
	}
	value := 1 / math.Sqrt(float64(len(features)+4))
	for name := range features {
		features[name] = value
	}
	return features
}

// addPhrases adds the signs whose phrases match. A fault that is only supposed,
// as in "if it fails", does not count.
func (f Features) addPhrases(words []string) {
	_, index := indexedSigns()
	rest := []byte(strings.Join(words, " "))
	opening, supposed := true, false
	unclaimed := len(rest) // the bytes that remain after the last sign of negative prior
	for i, word := range words {
		rest = bytes.TrimPrefix(rest, []byte(" "))[len(word):]
		for _, p := range index[word] {
			s := p.Value
			if s.opening && !opening || s.prior > 0 && (supposed || len(rest) >= unclaimed) {
				continue
			}
			length, ok := p.Match(rest)
			if !ok {
				continue
			}
			f["@"+s.name] = 1
			if s.prior < 0 {
				unclaimed = min(unclaimed, len(rest)-length)
			}
			if s.prior >= strongPrior && i < earlyWords {
				f["@early"] = 1
				if len(words) <= briefWords {
					f["@brief"] = 1
				}
			}
		}
		switch word {
		case "if", "unless", "whether", "ensure", "avoid", "prevent", "verify", "case", "until", "might", "handle":
			supposed = true
		case "sure":
			supposed = supposed || i > 0 && words[i-1] == "make"
		case ".", ",", "?", ":", "but":
			supposed = false
		}
		opening = opening && slices.Contains([]string{"ok", "okay", "oh", "so", "and", "please", ",", "."}, word)
	}
}
