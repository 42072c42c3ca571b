package redact

import (
	"encoding/base64"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	dashes = "----" // five in PEM, four in an SSH2 export

	// maxOtherLines may lie between a key's lines, as its headers do.
	maxOtherLines = 6
	fullKeyLine   = 40
	shortKeyLine  = 16

	pemWidth  = 64
	sshWidth  = 70
	maxMargin = 24
)

// readPrivateKey finds the key that follows a BEGIN marker or, where a diff or
// a range has cut that off, precedes an END marker. A marker alone is no secret.
func readPrivateKey(input string, keyword span) (span, bool) {
	marker, begins, ok := keyMarker(input, keyword)
	if !ok {
		return span{}, false
	}
	if !begins {
		from := max(0, strings.LastIndex(input[:marker.start], dashes))
		length, _ := keyLength(input[from:marker.start], true)
		return span{marker.start - length, marker.end}, length > 0
	}
	body, rest, _ := strings.Cut(input[marker.end:], dashes)
	length, whole := keyLength(body, false)
	if whole && strings.HasPrefix(strings.ToUpper(strings.TrimLeft(ahead(rest, 0, 8), "- ")), "END") {
		label := skip(input, marker.end+len(body), 8, isDash)
		return span{marker.start, skip(input, skip(input, label, 100, inMarker), 5, isDash)}, true
	}
	return span{marker.start, marker.end + length}, length > 0
}

func isDash(c byte) bool   { return c == '-' }
func inMarker(c byte) bool { return isWord(c) || c == ' ' }

func keyMarker(input string, keyword span) (marker span, begins, ok bool) {
	start, end := skipBack(input, keyword.start, 100, inMarker), skip(input, keyword.end, len(" BLOCK "), inMarker)
	if !strings.HasSuffix(input[:start], dashes) || !strings.HasPrefix(input[end:], dashes) {
		return span{}, false, false
	}
	label := strings.ToUpper(strings.TrimSpace(input[start:end]))
	begins = strings.HasPrefix(label, "BEGIN")
	marker = span{skipBack(input, start, 5, isDash), skip(input, end, 5, isDash)}
	return marker, begins, begins || strings.HasPrefix(label, "END")
}

// keyLength returns how much of the start (or end) of body is a key, and
// whether all of it may be.
func keyLength(body string, backward bool) (length int, whole bool) {
	others, bareBytes := 0, 0
	for done := 0; done < len(body); {
		var line string
		if backward {
			rest := body[:len(body)-done]
			line = rest[strings.LastIndexByte(rest, '\n')+1:]
		} else {
			line, _, _ = strings.Cut(body[done:], "\n")
		}
		content := strings.TrimRight(line[len(margin(line)):], " \t\r")
		bare := strings.Trim(strings.ReplaceAll(strings.ReplaceAll(content, `\r`, ""), `\n`, ""), " \t\"'`\\,.;()+#/*>")
		isBare, run := bare != "" && consistsOf(bare, isBase64), longestBase64(content)
		if isBare {
			bareBytes += len(bare)
		}
		switch {
		case strings.HasPrefix(line, "diff --git "):
			return length, false
		case (len(run) >= fullKeyLine || isBare && len(run) >= shortKeyLine) && (length > 0 || !wordy(run)),
			length > 0 && others == 0 && (isBare || len(run) >= shortKeyLine || strings.HasSuffix(run, "=")):
			others = 0
			length = done + len(strings.TrimRight(line, " \t\r\"'`,"))
			if backward {
				length = done + len(line) - len(margin(line))
			}
		case content != "" && !isBare:
			if others++; others > maxOtherLines {
				return length, false
			}
		}
		done += len(line) + 1
	}
	return length, length > 0 || others == 0 && bareBytes >= minLiteral
}

// These start a key in base64: RSA in PKCS #1 and #8, after the six characters
// that hold its length, then P-256 in SEC 1 and PKCS #8, Ed25519 and OpenSSH.
const (
	rsaStarts   = "IBAAK IBADANBgkqhkiG9w0BAQEFAAS"
	otherStarts = "MHcCAQEE MIGHAgEAMBMG MC4CAQAwBQYDK2V b3BlbnNzaC1rZXktdjE"
	encodedPEM  = "LS0tLS1CRUdJTi" // "-----BEGIN"
)

func bareKeyKeywords() []string {
	return strings.Fields(rsaStarts + " " + otherStarts + " " + encodedPEM)
}

// readBareKey finds a key that has lost its markers, or is a PEM file in base64.
func readBareKey(input string, keyword span) (span, bool) {
	start := keyword.start
	switch word := keyword.in(input); {
	case word == encodedPEM:
		marker, _ := base64.StdEncoding.DecodeString(ahead(input, start, 48)) // as much as is valid
		if !strings.Contains(string(marker), "PRIVATE") {
			return span{}, false
		}
	case strings.Contains(rsaStarts, word) && start >= 6 && strings.HasPrefix(input[start-6:], "MII"):
		start -= 6
	case !strings.Contains(otherStarts, word):
		return span{}, false
	}
	end := skip(input, start, len(input), isBase64)
	for line := start; end-line >= fullKeyLine; {
		gap := skip(input, end, maxName, isOneOf(" \t\r"))
		if !text.HasAnyPrefix(input[gap:], "\n", `\n`) {
			break
		}
		line = skip(input, skip(input, gap, 1, isOneOf(`\`))+1, maxName, isBlank)
		next := skip(input, line, len(input), isBase64)
		if next == line || next-line < shortKeyLine && before(ahead(input, next, 1), "\r\n\\\"'`") != "" {
			break
		}
		end = next
	}
	return span{start, end}, end-start >= fullKeyLine
}

func longestBase64(s string) (longest string) {
	for run := range runs(s, 1, isBase64) {
		if run.end-run.start > len(longest) {
			longest = run.in(s)
		}
	}
	return longest
}

// findKeyMiddles finds lines of base64 that are as wide as a key's and have no
// marker near them. They may be a certificate's, but nothing tells.
func findKeyMiddles(input string) (found []secret) {
	var block span
	lines := 0
	flush := func() {
		marked := strings.Contains(input[max(0, block.start-100):block.start], "-----BEGIN") || strings.Contains(ahead(input, block.end, 100), "-----END")
		if lines > 1 && !marked {
			found = append(found, secret{block, "private-key", rankLikely})
		}
	}
	for line := range runs(input, pemWidth, isBase64) {
		width := line.end - line.start
		if width == pemWidth+1 || width == sshWidth+1 { // after a diff's sign, or the n of \n
			line.start++
			width--
		}
		if content := line.in(input); width != pemWidth && width != sshWidth || changes(content) < width/8 || isHex(content) || wordy(content) {
			continue
		}
		if gap := input[block.end:line.start]; lines == 0 || len(gap) > maxMargin || !containsAny(gap, "\n", `\n`) || strings.Contains(gap, ",") {
			flush()
			block.start, lines = line.start, 0
		}
		block.end = line.end
		lines++
	}
	flush()
	return found
}
