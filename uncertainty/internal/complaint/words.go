package complaint

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// normalize splits lower-case text into words and the marks . , : and ?. It
// spells out contractions, and reduces a path or an address to "_".
func normalize(prompt string) []string {
	var words []string
	for line := range strings.Lines(prompt) {
		for field := range strings.FieldsSeq(line) {
			if strings.Count(field, "/") > 1 || field[0] == '@' {
				words = append(words, "_")
				continue
			}
			words = appendField(words, field)
		}
		if len(words) > 0 {
			words = append(words, ".")
		}
	}
	return words
}

func appendField(words []string, field string) []string {
	for field != "" {
		end := strings.IndexFunc(field, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '\'' && r != '_'
		})
		if end < 0 {
			return appendWord(words, field)
		}
		words = appendWord(words, field[:end])
		switch field[end] {
		case ',', ':', '?':
			words = append(words, field[end:end+1])
		case '.', '!', ';':
			words = append(words, ".")
		}
		_, size := utf8.DecodeRuneInString(field[end:])
		field = field[end+size:]
	}
	return words
}

func appendWord(words []string, word string) []string {
	word = strings.Trim(word, "'")
	switch bare := strings.ReplaceAll(word, "'", ""); bare {
	case "":
		return words
	case "cant", "cannot":
		return append(words, "can", "not")
	case "wont":
		return append(words, "will", "not")
	case "dont", "doesnt", "didnt", "isnt", "arent", "wasnt", "werent", "hasnt", "havent", "couldnt", "shouldnt",
		"wouldnt":
		return append(words, strings.TrimSuffix(bare, "nt"), "not")
	case "its", "thats", "theres", "whats", "heres", "somethings", "nothings":
		return append(words, strings.TrimSuffix(bare, "s"), "is")
	case "youre", "theyre":
		return append(words, strings.TrimSuffix(bare, "re"), "are")
	case "ive", "youve", "weve":
		return append(words, strings.TrimSuffix(bare, "ve"), "have")
	case "im":
		return append(words, "i", "am")
	case "lets":
		return append(words, "let", "us")
	case "u":
		return append(words, "you")
	}
	return append(words, word)
}
