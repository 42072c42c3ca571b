package redact

import (
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const minBearer = 20

// readURLPassword finds the password in scheme://user:password@host. People paste passwords into URLs without
// escaping them, so a password may hold any character but a space. It ends at the last @ before the URL's path, and
// the path starts at the first slash that follows an @.
func readURLPassword(input string, keyword span) (span, bool) {
	// Most URLs have no colon before their first slash, and bareWord is too slow to run on them all.
	if !strings.Contains(before(ahead(input, keyword.end, maxValue), "/"), ":") {
		return span{}, false
	}
	user, rest, _ := strings.Cut(bareWord(input, keyword.end), ":")
	first := strings.IndexByte(rest, '@')
	// In git@host:org/repo@v1, the colon separates the host from a path.
	if first < 0 || strings.ContainsAny(user, "[?#") ||
		strings.HasPrefix(user, "git@") && strings.Contains(rest[:first], "/") {
		return span{}, false
	}
	password := rest[:first+strings.LastIndexByte(before(rest[first:], "/"), '@')]
	start := keyword.end + len(user) + 1
	// In host:8080/a@b and host:$PORT/a@b, the colon is followed by a port, and the @ is in the path.
	port := before(password, "/?#,")
	isPort := len(port) > 1 && consistsOf(port, isDigit) ||
		strings.Contains(password, "/") && (standsIn(port) || text.Mentions(port, "port")) && !isScrambled(password)
	return span{start, start + len(password)}, !standsIn(password) && (port == password || !isPort)
}

// readDSNPassword finds the password in user:password@tcp(host).
func readDSNPassword(input string, keyword span) (span, bool) {
	start := skipBack(input, keyword.start, 80, func(c byte) bool { return isUnquoted(c) && c != ':' })
	password := span{start, keyword.start}
	return password, strings.HasSuffix(input[:start], ":") && !standsIn(password.in(input))
}

// readAuthorization finds the credential of an Authorization header, as it is
// sent or as code sets it.
func readAuthorization(input string, keyword span) (span, bool) {
	at := skip(input, keyword.end, 12, isOneOf(" \t\"'`\\:=>,[]{"))
	end := skip(input, at, len("bearer"), isLetter)
	start := skip(input, end, 4, isBlank)
	if start == end || !isAmong(strings.ToLower(input[at:end]), "bearer basic token bot apikey") {
		return span{}, false
	}
	return readCredential(input, start, minLiteral)
}

// readSessionCookie finds the value of a session's cookie, in a header or a command.
func readSessionCookie(input string, keyword span) (span, bool) {
	equals := skip(input, keyword.start, maxName, isName)
	if !strings.HasPrefix(input[equals:], "=") {
		return span{}, false
	}
	end := skip(input, equals+1, maxValue, func(c byte) bool { return isToken(c) || isOneOf("%:!@#")(c) })
	value := span{equals + 1, end}
	return value, text.Mentions(lineBefore(input, keyword.start), "cookie", " -b ") &&
		strengthOf(value.in(input)) >= mixed
}

// readBearer finds a long token after the word "bearer", in a header or anywhere else.
func readBearer(input string, keyword span) (span, bool) {
	where, ok := readCredential(input, keyword.end, minBearer)
	return where, ok && !wordy(where.in(input))
}

func readCredential(input string, at, minLength int) (span, bool) {
	end := skip(input, at, len(input), func(c byte) bool { return isToken(c) || c == '~' })
	token := strings.TrimRight(input[at:end], ".")
	prose := consistsOf(token, isLower) && len(token) < minBearer || isVariableName(token)
	return span{at, at + len(token)}, len(token) >= minLength && !prose && !standsIn(token)
}
