package redact

import "strings"

const (
	dashes = "----" // five in PEM, four in an SSH2 export

	// maxOtherLines may lie between a key's lines, as its headers do.
	maxOtherLines = 6
	fullKeyLine   = 40
	shortKeyLine  = 16
)

// readPrivateKey finds the key that follows a BEGIN marker or, where a diff or
// a range has cut that off, precedes an END marker. A marker alone is no secret.
func readPrivateKey(text string, keyword span) (span, bool) {
	marker, begins, ok := keyMarker(text, keyword)
	if !ok {
		return span{}, false
	}
	if !begins {
		from := max(0, strings.LastIndex(text[:marker.start], dashes))
		length, _ := keyLength(text[from:marker.start], true)
		return span{marker.start - length, marker.end}, length > 0
	}
	body, rest, _ := strings.Cut(text[marker.end:], dashes)
	length, whole := keyLength(body, false)
	if whole && strings.HasPrefix(strings.ToUpper(strings.TrimLeft(ahead(rest, 0, 8), "- ")), "END") {
		label := skip(text, marker.end+len(body), 8, isDash)
		return span{marker.start, skip(text, skip(text, label, 100, isLabel), 5, isDash)}, true
	}
	return span{marker.start, marker.end + length}, length > 0
}

func isDash(c byte) bool  { return c == '-' }
func isLabel(c byte) bool { return isWord(c) || c == ' ' }

func keyMarker(text string, keyword span) (marker span, begins, ok bool) {
	start, end := skipBack(text, keyword.start, 100, isLabel), skip(text, keyword.end, len(" BLOCK "), isLabel)
	if !strings.HasSuffix(text[:start], dashes) || !strings.HasPrefix(text[end:], dashes) {
		return span{}, false, false
	}
	label := strings.ToUpper(strings.TrimSpace(text[start:end]))
	begins = strings.HasPrefix(label, "BEGIN")
	marker = span{skipBack(text, start, 5, isDash), skip(text, end, 5, isDash)}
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
			if length = done + len(strings.TrimRight(line, " \t\r\"'`,")); backward {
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

func longestBase64(s string) (longest string) {
	for at := 0; at < len(s); at++ {
		start := at
		if at = skip(s, at, len(s), isBase64); at-start > len(longest) {
			longest = s[start:at]
		}
	}
	return longest
}
