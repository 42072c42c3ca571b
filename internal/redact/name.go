package redact

import (
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxName = 64

// A nameKind is the kind of secret that a name suggests. Each has its own rule id.
type nameKind int

const (
	vagueName nameKind = iota // it only mentions a key, a token or the like
	secretName
	passwordName
)

// A name is an identifier, a key or a flag that mentions a secret.
type name struct {
	span
	kind  nameKind
	need  strength // the lowest strength at which its value is a secret
	owned bool     // it names a service or an account, as db_password does
}

// readName reads the name that contains keyword. It reports false if that name cannot have a secret value.
func readName(input string, keyword span) (name, bool) {
	n := name{span: span{skipBack(input, keyword.start, maxName, isName), skip(input, keyword.end, maxName/2, isName)}}
	n.end = skipBack(input, n.end, n.end-keyword.end, isOneOf(".-"))
	if n.start > 0 && input[n.start-1] == '\\' && n.start < keyword.start { // the name follows an escape such as \n
		n.start++
	}
	if isInSentence(input, n.span) {
		return n, false
	}
	words := splitWords(n.in(input))
	if hasAnySuffix(input[:n.start], " ", ":") && strings.EqualFold(n.in(input), "key") { // API key, Jwt:Key
		words = splitWords(input[skipBack(input, n.start-1, maxName, isLetter):n.end])
	}
	for len(words) > 1 && isAmong(words[len(words)-1], "value str string text plain raw hex b base "+
		"prod production dev staging test live default old new confirmation") {
		words = words[:len(words)-1]
	}
	last, others := words[len(words)-1], words[:len(words)-1]
	n.owned = anyAmong(others, "db database mysql pg sql redis smtp mail ftp ssh admin root api proxy")
	switch qualified := strings.Join(words[max(0, len(words)-2):], ""); {
	case strings.HasSuffix(input[:n.start], "/") && text.HasAnyPrefix(input[n.end:], `",`, "',"): // a URL route
		return n, false
	case last == "pubkey", last == "key" && anyAmong(others, "public pub publishable verifier"):
		return n, false
	case hasAnySuffix(qualified, "password", "passwd", "passphrase", "passwort", "kennwort", "requirepass",
		"masterauth"):
		n.kind, n.need = passwordName, weak
	case hasAnySuffix(last, "pass", "pwd", "pw", "psw", "pswd", "passcode") && !hasAnySuffix(last, "bypass", "compass"):
		n.kind, n.need = passwordName, mixed
		if n.owned || anyAmong(others, "user default auth") || last == "pwd" ||
			text.Mentions(input[max(0, n.start-maxName):n.start], "user") {
			n.need = weak
		}
	case hasAnySuffix(qualified, "secret", "secretkey", "apikey", "apitoken", "authtoken"):
		n.kind, n.need = secretName, weak
	case hasAnySuffix(last, "token", "salt", "pepper", "psk", "credential", "credentials", "creds", "secrets",
		"passwords", "authorization"),
		hasAnySuffix(qualified, "accesskey", "privatekey", "signingkey", "encryptionkey", "masterkey", "appkey",
			"authkey", "licensekey", "accountkey", "sharedkey", "sessionkey", "subscriptionkey", "jwtkey", "hmackey",
			"adminkey", "clientkey", "servicekey", "apikeys"):
		n.kind, n.need = secretName, mixed
	case isAmong(last, "id ids name names url uri path file dir type "+
		"hash sha digest fingerprint checksum version algorithm"):
		return n, false
	default:
		n.need = random
		return n, strings.HasSuffix(last, "key") || isAmong(last, "keys tokens api auth") ||
			anyAmong(others, "key secret token password pass auth")
	}
	// With one of these words, the name is more often that of a message, a route or a switch.
	if anyAmong(others, "reset forgot forgotten change confirm enter invalid wrong incorrect missing empty "+
		"bad no show hide is has use require existing label lbl txt lang error err msg type field param header attr") {
		n.need = max(n.need, mixed)
	}
	return n, true
}

// splitWords returns the words of a name in any convention, in lower case.
func splitWords(s string) (words []string) {
	for run := range runs(s, 1, isLetter) {
		start := run.start
		for i := start + 1; i < run.end; i++ {
			if isUpper(s[i]) && (isLower(s[i-1]) || i+1 < run.end && isLower(s[i+1])) {
				words = append(words, strings.ToLower(s[start:i]))
				start = i
			}
		}
		words = append(words, strings.ToLower(s[start:run.end]))
	}
	return words
}

// isVariableName reports whether s is written like AN_ENVIRONMENT_VARIABLE.
func isVariableName(s string) bool {
	return s != "" && isUpper(s[0]) &&
		consistsOf(s, func(c byte) bool { return isUpper(c) || isDigit(c) || c == '_' }) &&
		(strings.Contains(s, "_") || consistsOf(s, isUpper))
}

func mentionsSecret(s string) bool {
	return text.Mentions(s, "pass", "pw", "secret", "token", "key", "cred")
}

// isInSentence reports whether only plain words follow a name, so that it has no value.
// Most names in prose are like that, and this test spares them the regexps. The exceptions
// are ENV NAME value, and "password for ...", whose value may be any number of words away.
func isInSentence(input string, n span) bool {
	previous := input[n.end-1]
	for _, c := range []byte(ahead(input, n.end, maxName)) {
		plain := isLower(c) || isSpace(c) && !isSpace(previous) || isUpper(c) && !isLower(previous)
		if !plain && c != ',' && c != '.' {
			return false
		}
		previous = c
	}
	return !hasAnySuffix(input[:n.start], "ENV ", "ARG ") && !text.HasAnyPrefix(input[n.end:], " for ", " of ")
}
