// Package complaint scores how likely a prompt is to say that the work before
// it failed. It is a logistic regression on words, word pairs and signs, which
// are groups of regular expressions. The command in ../train fits the weights.
package complaint

import (
	"bytes"
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/uncertainty/internal/phrase"
)

// threshold is the probability from which a prompt is a complaint. It is above
// one half because each false alarm can cost several consultations.
const threshold = 0.55

// Weights holds a weight for each feature.
type Weights map[string]float64

//go:embed weights.tsv
var table string

// Embedded returns the weights that ship with the program.
var Embedded = sync.OnceValue(func() Weights {
	weights := Weights{}
	for line := range strings.Lines(table) {
		number, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if weight, err := strconv.ParseFloat(number, 64); err == nil { // other lines are comments
			weights[name] = weight
		}
	}
	return weights
})

// IsComplaint reports whether the probability that the prompt is a complaint is at least threshold.
func (w Weights) IsComplaint(prompt string) bool {
	var sum float64
	for name, value := range Extract(prompt) {
		sum += w[name] * value
	}
	return 1/(1+math.Exp(-sum)) >= threshold
}

// The labelled prompts were cut at headLength characters, so the weights suit that length.
const (
	headLength = 600
	tailBytes  = 400
)

// bias names the feature that every prompt has.
const bias = "@bias"

// A sign adds the features "@early" and "@brief" only if its prior is at least strongPrior.
const strongPrior = 1.5

// earlyWords is how far into a prompt a sign counts as early. People lead with
// a complaint, and mention faults in passing later on.
const earlyWords = 12

// A prompt of at most briefWords words is brief: it says little besides its sign.
const briefWords = 16

// Features gives a value to each thing that was found in a prompt. The name of
// a sign starts with "@". Any other name is a word or a pair of words.
type Features map[string]float64

// Priors returns the weight that each sign has before any data is seen.
func Priors() map[string]float64 {
	priors := map[string]float64{bias: -3.5, "@early": 0.5, "@brief": 0.5}
	for _, s := range signs {
		priors["@"+s.name] = s.prior
	}
	return priors
}

var phrasesByWord = sync.OnceValue(func() phrase.Index[*sign] {
	index := phrase.Index[*sign]{}
	for _, s := range signs {
		index.Add(&s, s.phrases)
	}
	return index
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
	for _, s := range signs {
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
	for _, s := range signs {
		if slices.ContainsFunc(s.literals, func(literal string) bool { return strings.Contains(prompt, literal) }) {
			features["@"+s.name] = 1
		}
	}
	return features
}

// wordFeatures returns the words and the pairs of adjacent words. Their values are
// scaled so that a long prompt weighs no more than a short one.
func wordFeatures(words []string) Features {
	features := Features{}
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
	rest := []byte(strings.Join(words, " "))
	opening, supposed := true, false
	// Words that a sign of negative prior has matched count for no sign of positive prior. unclaimed is the number of
	// bytes that follow the last such match.
	unclaimed := len(rest)
	for i, word := range words {
		rest = bytes.TrimPrefix(rest, []byte(" "))[len(word):]
		for _, p := range phrasesByWord()[word] {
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

// token matches a word, or one of the marks that end a clause.
var token = regexp.MustCompile(`[\pL\p{Nd}'_]+|[.,:?!;]`)

// normalize splits lower-case text into words and the marks . , : and ?. The end of a line counts as a full stop, and
// a path or an address is reduced to "_".
func normalize(prompt string) []string {
	var words []string
	for line := range strings.Lines(prompt) {
		for field := range strings.FieldsSeq(line) {
			if strings.Count(field, "/") > 1 || field[0] == '@' {
				field = "_"
			}
			for _, word := range token.FindAllString(field, -1) {
				words = append(words, strings.Fields(spellOut(word))...)
			}
		}
		if len(words) > 0 {
			words = append(words, ".")
		}
	}
	return words
}

// spellOut returns the words that a token stands for. A contraction is recognised with or without its apostrophe.
func spellOut(word string) string {
	word = strings.Trim(word, "'")
	switch bare := strings.ReplaceAll(word, "'", ""); bare {
	case "!", ";":
		return "."
	case "cant", "cannot":
		return "can not"
	case "wont":
		return "will not"
	case "dont", "doesnt", "didnt", "isnt", "arent", "wasnt", "werent", "hasnt", "havent", "couldnt", "shouldnt",
		"wouldnt":
		return strings.TrimSuffix(bare, "nt") + " not"
	case "its", "thats", "theres", "whats", "heres", "somethings", "nothings":
		return strings.TrimSuffix(bare, "s") + " is"
	case "youre", "theyre":
		return strings.TrimSuffix(bare, "re") + " are"
	case "ive", "youve", "weve":
		return strings.TrimSuffix(bare, "ve") + " have"
	case "im":
		return "i am"
	case "lets":
		return "let us"
	case "u":
		return "you"
	}
	return word
}
