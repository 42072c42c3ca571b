package redact

import "strings"

const (
	maxUserInfo = 512
	minBearer   = 20
)

// readURLPassword finds the password in scheme://user:password@host.
func readURLPassword(text string, keyword span) (span, bool) {
	end := skip(text, keyword.end, maxUserInfo, func(c byte) bool { return isUnquoted(c) && c != '/' })
	authority := text[keyword.end:end]
	colon, at := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if colon < 0 || at <= colon+1 || strings.ContainsAny(authority[:colon], "[?#") {
		return span{}, false
	}
	password := authority[colon+1 : at]
	if port := before(password, "?#,"); port != password && port != "" && consistsOf(port, isDigit) {
		return span{}, false // host:8080?mail=a@b
	}
	return span{keyword.end + colon + 1, keyword.end + at}, !standsIn(password)
}

// readDSNPassword finds the password in user:password@tcp(host).
func readDSNPassword(text string, keyword span) (span, bool) {
	start := skipBack(text, keyword.start, 80, func(c byte) bool { return isUnquoted(c) && c != ':' })
	password := text[start:keyword.start]
	return span{start, keyword.start}, strings.HasSuffix(text[:start], ":") && len(password) >= minPassword && !standsIn(password)
}

// readAuthorization finds the credential of an Authorization header, as it is
// sent or as code sets it.
func readAuthorization(text string, keyword span) (span, bool) {
	at := skip(text, keyword.end, 12, isOneOf(" \t\"'`\\:=>,[]{"))
	if !strings.ContainsAny(text[keyword.end:at], ":=,") {
		return span{}, false
	}
	end := skip(text, at, len("bearer"), isLetter)
	switch strings.ToLower(text[at:end]) {
	case "bearer", "basic", "token", "bot", "apikey":
		if start := skip(text, end, 4, isBlank); start > end {
			return readCredential(text, start, minLiteral)
		}
	}
	return span{}, false
}

// readSessionCookie finds the value of a session's cookie, in a header or a command.
func readSessionCookie(text string, keyword span) (span, bool) {
	equals := skip(text, keyword.start, maxName, isName)
	if !strings.HasPrefix(text[equals:], "=") {
		return span{}, false
	}
	value := span{equals + 1, skip(text, equals+1, maxValue, func(c byte) bool { return isToken(c) || isOneOf("%:!@#")(c) })}
	return value, containsAny(strings.ToLower(lineBefore(text, keyword.start)), "cookie", " -b ") && strengthOf(value.in(text)) >= mixed
}

// readBearer finds a long token after the word, wherever it stands.
func readBearer(text string, keyword span) (span, bool) {
	where, ok := readCredential(text, keyword.end, minBearer)
	token := where.in(text)
	return where, ok && hasDigit(token) && !wordy(token)
}

func readCredential(text string, at, minLength int) (span, bool) {
	end := skip(text, at, len(text), func(c byte) bool { return isToken(c) || c == '~' })
	token := strings.TrimRight(text[at:end], ".")
	prose := consistsOf(token, isLower) && len(token) < minBearer || isVariableName(token)
	return span{at, at + len(token)}, len(token) >= minLength && !prose && !standsIn(token)
}
