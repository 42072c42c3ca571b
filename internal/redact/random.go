package redact

import (
	"math"
	"regexp"
	"strings"
	"unicode"
)

// hasRandomPart reports whether some of s is neither words nor an identifier.
func hasRandomPart(s string) bool {
	for run := range runs(s, minLiteral, isAlnum) {
		if part := run.in(s); (hasDigit(part) || len(part) >= minToken) && !wordy(part) {
			return true
		}
	}
	return changes(s) >= 3 && !wordy(s)
}

// changes counts the places where s goes from lower to upper case, or between a letter and a digit.
func changes(s string) (n int) {
	for i := 1; i < len(s); i++ {
		a, b := s[i-1], s[i]
		if isLower(a) && isUpper(b) || isLetter(a) && isDigit(b) || isDigit(a) && isLetter(b) {
			n++
		}
	}
	return n
}

// entropy returns the Shannon entropy of s, in bits per byte.
func entropy(s string) float64 {
	var counts [256]int32
	for i := range len(s) {
		counts[s[i]]++
	}
	bits := 0.0
	for _, n := range &counts {
		if n > 0 {
			p := float64(n) / float64(len(s))
			bits -= p * math.Log2(p)
		}
	}
	return bits
}

// expression matches code up to its first space, in one of four forms:
//
//   - A name or a chain of names, perhaps with brackets after it, such as cfg->pw or read(file). A bracket may stay
//     open if it is followed by nothing, a lower-case word, a string, or text that ends in a comma.
//   - Names joined by dots, with calls and indexes among them, such as m[1].trim() or Sum(b)[:n].
//   - A word that refers to a variable or has a fallback, such as %NAME%, ${NAME}_2, $(command or a||b.
//   - A word that has a quoted name directly after a bracket, such as md5($_POST['pw'].
var expression = regexp.MustCompile(`^[-#%&*(]?(?:\[\w*\]\*?)?(?:[\w$]+(?:\??\.|->|::)?)*` +
	`(?:\(.*[),]|\[.*[\],]|\{.*[},:]|<.*>|[([{]+(?:[a-z]*|["'\x60].*))?[,;)]*$|` +
	`^\w+(?:\[\w*\])?(?:\.[a-zA-Z_]\w*(?:\(\w*\)|\[[\w:]*\])*)+[,;)]*$|` +
	`^%\w+%$|^%\(\w+\)s$|^\$env:|^\$\(\w+$|\$\{[\w.]+\}|\|\||[([]["'][\w-]+["']`)

// isRandomPassword reports whether a word is random characters with symbols among them, as a password generator makes.
//
// Symbols can make such a password look like a call, a template or a placeholder. So this test comes before the tests
// for those. A word passes it if it is scrambled and is not well-formed code.
func isRandomPassword(s string) bool {
	return isScrambled(s) && !expression.MatchString(s)
}

var lowerThenUpper = regexp.MustCompile(`[a-z].*[A-Z]`)

// isScrambled reports whether s has a password's length and no space, is less than half pronounceable, and either has a
// digit beside a letter or has an upper-case letter somewhere after a lower-case one.
func isScrambled(s string) bool {
	if len(s) < minLiteral || len(s) > maxJudged || strings.Contains(s, " ") {
		return false
	}
	_, letters, _ := countWords(s)
	return (changes(s) > 0 || lowerThenUpper.MatchString(s)) && letters*2 < len(s)
}

// wordy reports whether s is mostly words, as an identifier is and a random
// token is not.
func wordy(s string) bool {
	s = ahead(s, 0, maxValue)
	words, letters, numbers := countWords(s)
	return words >= 2 && numbers <= 2 && letters*10 >= len(s)*7
}

// countWords counts the words in s that can be pronounced, the letters in those words, and the numbers.
func countWords(s string) (words, letters, numbers int) {
	hasLower := strings.ContainsFunc(s, unicode.IsLower)
	for at := 0; at < len(s); {
		if isDigit(s[at]) {
			numbers++
			at = skip(s, at, len(s), isDigit)
			continue
		}
		end := skip(s, skip(s, at, 1, isUpper), len(s), isLower)
		if end == at+1 && isUpper(s[at]) {
			end = skip(s, at, len(s), isUpper)
			if hasLower { // an acronym, not a word
				at = max(at+1, end-1)
				continue
			}
		}
		if pronounceable(s[at:end]) {
			words++
			letters += end - at
		}
		at = max(end, at+1)
	}
	return words, letters, numbers
}

func pronounceable(word string) bool {
	if len(word) < 3 || len(word) > 14 {
		return false
	}
	vowels, consonants, hex := 0, 0, true
	for i := range len(word) {
		c := word[i] | ' '
		hex = hex && c <= 'f'
		consonants++
		if strings.IndexByte("aeiouy", c) >= 0 {
			vowels++
			consonants = 0
		}
		if consonants > 3 || isOneOf("jqz")(c) && !strings.ContainsAny(ahead(word, i+1, 1), "ueUE") {
			return false
		}
	}
	return vowels > 0 && !hex
}

// isKeyName reports whether s is an identifier, such as testRSA2048PrivateKey or obj1Keys.length.
func isKeyName(s string) bool {
	numbers := strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
	return len(s) <= 40 && len(numbers) <= 2 && strings.Contains(s, "Key") && isLetter(s[0]) && consistsOf(s, isName)
}
