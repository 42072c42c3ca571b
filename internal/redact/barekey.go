package redact

import (
	"encoding/base64"
	"regexp"
	"strings"
)

const (
	minKeyWidth = 40
	maxMargin   = 24 // the most bytes between two lines of a block
)

var (
	// rsaKeyStart matches the start of an RSA private key in base64, in PKCS #1 or #8.
	rsaKeyStart = regexp.MustCompile(`MII...(?:IBAAK|IBADANBgkqhkiG9w0BAQEFAAS)`)
	// lastLine matches a line break and then a line that holds only base64.
	lastLine = regexp.MustCompile(`^[ \t\r]*(?:\n|\\n)[-+ \t]*([\w+/=]+)(?:[\r\n\\"'\x60]|$)`)
)

// findBareKeys finds private keys that have no PEM marker near them.
//
// A block of base64 is certainly a key if it starts as keys do, or is a PEM key
// encoded once more. Any other block of several wide lines may be
// the middle of a key that a diff or a range has cut out. It may also be a
// certificate's, but nothing in it tells the two apart, so it is replaced.
func findBareKeys(input string) (found []secret) {
	for _, b := range base64Blocks(input) {
		marked := strings.Contains(input[max(0, b.start-100):b.start], "-----BEGIN") ||
			strings.Contains(ahead(input, b.end, 100), "-----END")
		rank := rankLikely
		if isKeyStart(ahead(b.in(input), 0, maxValue)) {
			rank = rankPrivateKey
		} else if marked || !containsAny(b.in(input), "\n", `\n`) || !hasDigit(b.in(input)) {
			continue
		}
		found = append(found, secret{withLastLine(input, b), keyRule, rank})
	}
	return found
}

func isKeyStart(head string) bool {
	if at := strings.Index(head, "LS0tLS1CRUdJTi"); at >= 0 { // "-----BEGIN"
		marker, _ := base64.StdEncoding.DecodeString(ahead(head, at, 48)) // as much as is valid
		return strings.Contains(string(marker), "PRIVATE")
	}
	// The fixed starts are those of P-256 in SEC 1 and PKCS #8, Ed25519, and OpenSSH.
	return rsaKeyStart.MatchString(head) ||
		containsAny(head, "MHcCAQEE", "MIGHAgEAMBMG", "MC4CAQAwBQYDK2V", "b3BlbnNzaC1rZXktdjE")
}

// base64Blocks returns each block of long runs of base64 on consecutive lines. Padding ends a block. So does an
// assignment, because it marks a separate value. A comma does not, because code may hold a key as a list of lines.
func base64Blocks(input string) (blocks []span) {
	for run := range runs(input, minKeyWidth, isBase64) {
		if input[run.start] == '+' || strings.HasSuffix(input[:run.start], `\`) { // a diff's sign, or the n of \n
			run.start++
		}
		sample := ahead(run.in(input), 0, maxJudged)
		if isChecksum(input[max(0, run.start-len("sha512-")):run.end]) ||
			strings.Trim(sample, "0123456789abcdefABCDEFx") == "" || changes(sample) < len(sample)/8 || wordy(sample) {
			continue
		}
		if len(blocks) > 0 {
			last := &blocks[len(blocks)-1]
			gap := input[last.end:run.start]
			adjacent := len(gap) <= maxMargin && containsAny(gap, "\n", `\n`)
			separate := containsAny(gap, " = ", `="`, `: "`) ||
				strings.Contains(strings.TrimRight(sample, "="), "=")
			if adjacent && !separate && input[last.end-1] != '=' {
				last.end = run.end
				continue
			}
		}
		blocks = append(blocks, run)
	}
	return blocks
}

// withLastLine extends a block over the short line that ends it, unless that is a plain word.
func withLastLine(input string, block span) span {
	groups := lastLine.FindStringSubmatchIndex(ahead(input, block.end, maxName))
	if groups == nil {
		return block
	}
	if last := lastGroup(groups, block.end); changes(last.in(input)) > 0 || input[last.end-1] == '=' {
		block.end = last.end
	}
	return block
}
