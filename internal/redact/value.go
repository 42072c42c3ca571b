package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	minPassword = 4
	minMixed    = 6
	minRandom   = 12
	minToken    = 16
	// maxJudged is as much of a value as is needed to tell what it is.
	maxJudged = 100
)

// A strength is how much a value looks like a secret by itself. The less its
// name or place says, the more it needs.
type strength int

const (
	harmless strength = iota // a label, a route or a stand-in
	weak                     // plain words: swordfish
	mixed                    // with digits or symbols: hunter2
	random                   // as a program makes them
)

var (
	// reference matches an address, a route, a file, a key binding, a pattern or a rule of a form.
	reference = regexp.MustCompile(`(?i)` +
		`^(?:[a-z][\w+]*://|urn:|arn:|(?:ctrl|cmd|alt|shift|meta|mod)[+-]|[a-z]:\\|\^|\(\?)|` +
		`^[\w./~@<>-]+\.(?:pem|p8|p12|key|crt|txt|json|ya?ml|php|html?|[jt]sx?|rb|py|go|svg|png|com|org|net|io|local)` +
		`(?:[:/][\w/]*)?$|` +
		`^[\d.]+[.:][\d:]+$|\\[xudsw]|\[(?:\^|\w-\w)|^required\b`)
)

func strengthOf(whole string) strength {
	value := ahead(whole, 0, maxJudged)
	switch {
	case entropy(value) > 4.8 && changes(value) > 4 && strings.Count(value, " ") < 4 && !containsAny(value, "://", `\`):
		return random // with any symbols, which could be read as a template or a pattern
	case len(value) < minPassword || standsIn(whole) || isReference(value):
		return harmless
	case strings.ContainsAny(value, " \t") || !hasASCIIOnly(value) && !hasDigit(value):
		if isSentence(value) {
			return harmless
		}
		return weak
	}
	plain := withoutTerms(value)
	hasShortWords := len(splitWords(plain))*7 > len(plain)*2
	generated := hasRandomPart(plain) && !isKeyName(value) && (hasDigit(plain) || hasShortWords)
	switch {
	case generated && len(value) >= minRandom && entropy(value) > 3.2 && changes(value) >= 3:
		return random
	case len(value) < minMixed || !strings.ContainsFunc(plain, unicode.IsLetter):
	case generated, hasDigit(plain), strings.ContainsAny(strings.Trim(plain, "@#*?&"), "!@#$%^&*"):
		return mixed
	}
	if isLabel(value) {
		return harmless
	}
	return weak
}

// withoutTerms drops the digits that are no sign of a password, as in sha256 or utf-8.
func withoutTerms(value string) string {
	var plain strings.Builder
	done := 0
	for number := range runs(value, 1, isDigit) {
		end := skipBack(value, number.start, 1, isOneOf("-_"))
		word := strings.ToLower(value[skipBack(value, skipBack(value, end, maxName, isLower), maxName, isUpper):end])
		isTerm := word != "" && isAmong(word, "sha md utf mb base aes rsa pkcs pbes oauth "+
			"int uint float latin ipv http tls crc argon pbkdf iso win hs rs es ed ec aws")
		isVersion := isAmong(word+number.in(value), "v1 v2 v3 v4 s3 x509 x25519 p256 p384 p1363") &&
			skip(value, number.end, 1, isAlnum) == number.end
		if isTerm || isVersion {
			plain.WriteString(value[done:number.start])
			done = number.end
		}
	}
	return plain.String() + value[done:]
}

// standsOut reports whether a string would be taken for a password on sight.
func standsOut(s string) bool {
	return len(s) >= minLiteral && hasDigit(s) && (changes(s) > 0 || consistsOf(s[len(s)-2:], isDigit)) &&
		!isIdentifier(s) && !strings.ContainsAny(s, " ,:;<>()[]{}\\") &&
		(hasRandomPart(s) || !strings.ContainsAny(s, "_./"))
}

func isReference(value string) bool {
	isPath := text.HasAnyPrefix(value, "/", "./", "../", "~/", "#/") && !hasRandomPart(value)
	return isPath || reference.MatchString(value)
}

// isSentence tells a message, in any language, from a passphrase.
func isSentence(value string) bool {
	if !hasASCIIOnly(value) || !isLower(value[0]) || strings.ContainsAny(value, ".,:;%<(|=") {
		return true
	}
	return slices.ContainsFunc(strings.Fields(value), func(word string) bool {
		return mentionsSecret(word) || isAmong(word, "a an the is are be to of or and not no "+
			"in for your must min max at characters de du la le di da kata")
	})
}

// wordsForPassword are the translations of "password" that are one word in ASCII.
// Those with a space or another letter count as sentences.
var wordsForPassword = strings.Fields(`password passwort kennwort wachtwoord wagwoord senha clave contrasena
	contrasenya contrasinal parola parole parool parol salasana heslo haslo geslo adgangskode kodeord passord
	lozinka zaporka jelszo sifre sandi katalaluan pasahitza pasvorto pasfhocal cyfrinair nenosiri palavra-passe`)

// isLabel reports whether a word is one that code or a form has about a secret.
func isLabel(word string) bool {
	lower := strings.ToLower(word)
	if isAmong(lower, "null none true false undefined await string text bytes bool boolean number object unknown "+
		"required optional hidden invalid missing empty include omit same-origin compat files yes function varchar "+
		"uint16 uint32 uint64 int32 int64") ||
		slices.Contains(wordsForPassword, lower) {
		return true
	}
	// The name of a field, a variable or a message: current-password, auth.password.label.
	words := splitWords(word)
	isSecretWord := func(w string) bool {
		return isAmong(w, "password passwd passphrase pass pwd secret token key apikey credentials")
	}
	isOwnWord := func(w string) bool { return isAmong(w, "my super very top dev test change insecure") }
	if strings.Count(word, ".") > 1 || len(words) == 0 && !hasDigit(word) {
		return true
	}
	return slices.ContainsFunc(words, isSecretWord) && !slices.ContainsFunc(words, isOwnWord) && len(words) > 1
}

// standsIn reports whether value refers to a secret or marks the place of one.
func standsIn(value string) bool {
	if strings.Trim(value, "*xX.•…:") == "" || hasAnySuffix(value, "...", "-xxx", "_xxx") ||
		containsAny(value, "${", "$(", "{{", "#{", "%(", "%{", "<%", "<?", "{$", `\(`) {
		return true
	}
	first, last := value[0], value[len(value)-1]
	switch first {
	case '$':
		return isShellVariable(strings.TrimPrefix(value[1:], "env:"))
	case '%': // %s, %NAME%
		return last == '%' || len(before(value, `\,;&:`)) <= len("%1$s")
	case '<':
		return last == '>' || consistsOf(value[1:], isLetter)
	case '{', '[', '(':
		return isOneOf("}])")(last)
	default:
		lower := strings.ToLower(value)
		return strings.HasPrefix(lower, "your") && wordy(value) ||
			isAmong(lower, "password passwd pass redacted placeholder")
	}
}

// isShellVariable tells the name in $DB2_URL or $this->name from the rest of $ecr3t.
func isShellVariable(name string) bool {
	if !consistsOf(name, func(c byte) bool { return isName(c) || c == '>' || c == '[' || c == '/' }) {
		return false
	}
	return !hasDigit(name[:max(0, len(name)-1)]) || len(name) < minPassword || isVariableName(name) || wordy(name)
}
