package redact

import "strings"

const (
	keyRule = "private-key"
	dashes  = "----" // five in PEM, four in an SSH2 export

	// maxOtherLines is how many other lines, such as headers, may lie between the lines of a key.
	maxOtherLines = 6
	shortKeyLine  = 16
)

// readPrivateKey finds the key that follows a BEGIN marker or, where a diff or
// a range has cut that off, precedes an END marker. A marker alone is no secret.
func readPrivateKey(input string, keyword span) (span, bool) {
	start, end := skipBack(input, keyword.start, 100, inMarker), skip(input, keyword.end, len(" BLOCK "), inMarker)
	if !strings.HasSuffix(input[:start], dashes) || !strings.HasPrefix(input[end:], dashes) {
		return span{}, false
	}
	marker := span{skipBack(input, start, 5, isDash), skip(input, end, 5, isDash)}
	if !strings.Contains(strings.ToUpper(input[start:end]), "BEGIN") {
		from := max(0, strings.LastIndex(input[:marker.start], dashes))
		length, _ := keyLength(input[from:marker.start], true)
		return span{marker.start - length, marker.end}, length > 0
	}
	body, rest, _ := strings.Cut(input[marker.end:], dashes)
	length, whole := keyLength(body, false)
	if whole && strings.Contains(strings.ToUpper(ahead(rest, 0, 8)), "END") {
		label := skip(input, marker.end+len(body), 8, isDash)
		return span{marker.start, skip(input, skip(input, label, 100, inMarker), 5, isDash)}, true
	}
	return span{marker.start, marker.end + length}, length > 0
}

func isDash(c byte) bool   { return c == '-' }
func inMarker(c byte) bool { return isWord(c) || c == ' ' }

// keyLength returns how many bytes at the start of body are a key, or at its end if
// backward is set. whole reports whether all of body may be a key, headers included.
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
		case (len(run) >= minKeyWidth || isBare && len(run) >= shortKeyLine) && (length > 0 || !wordy(run)),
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

func longestBase64(s string) (longest string) {
	for run := range runs(s, 1, isBase64) {
		if run.end-run.start > len(longest) {
			longest = run.in(s)
		}
	}
	return longest
}
