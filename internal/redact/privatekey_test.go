package redact

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	begin = "-----BEGIN RSA PRIVATE" + " KEY-----"
	end   = "-----END RSA PRIVATE" + " KEY-----"
	blank = "[REDACTED:private-key]"
)

func keyBody() []string {
	return []string{
		randomText(1, 64), randomText(2, 30) + "+/" + randomText(3, 32), randomText(4, 64), randomText(5, 6) + "==",
	}
}

func TestPrivateKeyLeavesNoLine(t *testing.T) {
	body := keyBody()
	keys := map[string][]string{
		"whole":    slices.Concat([]string{begin}, body, []string{end}),
		"no end":   slices.Concat([]string{begin}, body),
		"no begin": slices.Concat(body, []string{end}),
		"encrypted": slices.Concat([]string{begin, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A", ""}, body,
			[]string{end}),
		"pgp": slices.Concat([]string{"-----BEGIN PGP PRIVATE" + " KEY BLOCK-----", ""}, body),
		"two": slices.Concat([]string{begin}, body, []string{begin}, body, []string{end}),
	}
	layouts := map[string]func(n int, line string) string{
		"plain":    func(_ int, s string) string { return s + "\n" },
		"crlf":     func(_ int, s string) string { return s + "\r\n" },
		"added":    func(_ int, s string) string { return "+" + s + "\n" },
		"removed":  func(_ int, s string) string { return "-" + s + "\n" },
		"numbered": func(n int, s string) string { return fmt.Sprintf("%6d\t%s\n", n, s) },
		"grep":     func(n int, s string) string { return fmt.Sprintf("a/b.pem:%d:%s\n", n, s) },
		"comment":  func(_ int, s string) string { return "  // " + s + "\n" },
		"strings":  func(_ int, s string) string { return "\t\"" + s + "\\n\" +\n" },
		"escaped":  func(_ int, s string) string { return s + `\n` },
		"one line": func(_ int, s string) string { return s + " " },
	}
	for name, key := range keys {
		for layout, format := range layouts {
			t.Run(name+"/"+layout, func(t *testing.T) {
				text := "the key:\n"
				for n, line := range key {
					text += format(n+1, line)
				}
				clean, _ := check(t, New(), text+"\nwhy does it fail?\n")
				for _, line := range body {
					if strings.Contains(clean, line[:6]) || strings.Contains(clean, line[len(line)-6:]) {
						t.Fatalf("leaked: %q", clean)
					}
				}
				if !strings.HasPrefix(clean, "the key:\n") || !strings.HasSuffix(clean, "\nwhy does it fail?\n") {
					t.Errorf("took too much: %q", clean)
				}
			})
		}
	}
}

func TestPrivateKeyInADiffKeepsItsShape(t *testing.T) {
	body := keyBody()
	const diff = "@@ -1,3 +1,3 @@\n %s\n-%s\n+%s\n@@ -9,2 +9,2 @@ %s\n %s\n %s\n+next\n"
	clean, found := check(t, New(), fmt.Sprintf(diff, begin, body[0], body[1], body[2], body[3], end))
	want := strings.ReplaceAll(diff, "%s", blank)
	if clean != want || !slices.Equal(found, []Finding{{"private-key", 2, 7, true}}) {
		t.Errorf("got %q %v, want %q", clean, found, want)
	}
}

func TestPrivateKeyWithoutMarkers(t *testing.T) {
	encoded := func(pem string) string {
		return base64.StdEncoding.EncodeToString([]byte(pem + "\n" + randomText(1, 64)))
	}
	for _, first := range []string{
		"MIIEow" + "IBAAKC", "MIIEvQ" + "IBADANBgkqhkiG9w0BAQEFAASC", "MHcC" + "AQEE", "b3BlbnNzaC1r" + "ZXktdjE",
		encoded(begin),
	} {
		lines := append([]string{first + randomText(6, 40)}, keyBody()...)
		for _, gap := range []string{"", "\n", "\r\n    ", `\n`} {
			clean, _ := check(t, New(), "x `"+strings.Join(lines, gap)+"`\nwhy")
			if strings.Trim(strings.ReplaceAll(clean, blank, ""), "x `\r\n") != "why" {
				t.Errorf("%q joined by %q became %q", first, gap, clean)
			}
		}
	}
	for _, public := range []string{
		"MIIBIjANBgkqhkiG9w0BAQEFAAOC" + randomText(1, 64), encoded("-----BEGIN CERTIFICATE-----"),
	} {
		if clean, _ := check(t, New(), public); clean != public {
			t.Errorf("%q became %q", public, clean)
		}
	}
}

func TestMiddleOfAPrivateKey(t *testing.T) {
	for _, width := range []int{40, 64, 70, 76, 100} {
		for _, layout := range []string{
			"%s\n", "+%s\r\n", "-%s\n", "  12| %s\n", `%s\n`, "\"%s\\n\" +\n", "   '%s',\n", "+\t\"%s\\n\",\n",
		} {
			text := ""
			for seed := range uint64(3) {
				text += fmt.Sprintf(layout, randomText(seed, width))
			}
			clean, found := check(t, New(), text)
			if len(longestBase64(clean)) > len("REDACTED") || len(found) != 1 || found[0].Certain {
				t.Errorf("%q became %q, %v", text, clean, found)
			}
		}
	}
}

func TestMarkersAloneAreKept(t *testing.T) {
	for _, text := range []string{
		"const (\n\theader = \"" + begin + "\"\n\tfooter = \"" + end + "\"\n)\n",
		"pem := \"" + begin + "\\n\" + body + \"\\n" + end + "\"",
		"if strings.HasPrefix(s, \"" + begin + "\") {\n\treturn parseEncryptedPrivateKeyWithPassphraseFromBytes(s)\n}",
		begin + "\n...\n" + end,
		"-----BEGIN CERTIFICATE-----\n" + strings.Join(keyBody(), "\n") + "\n-----END CERTIFICATE-----",
	} {
		if clean, _ := check(t, New(), text); clean != text {
			t.Errorf("%q became %q", text, clean)
		}
	}
}

func TestADiffOfTheMiddleOfAKeyLeavesNoLine(t *testing.T) {
	const diff = "@@ -5,4 +5,4 @@ %s\n %s\n-%s\n+%s\n %s\n %s\n"
	for _, width := range []int{40, 100} {
		line := func(seed uint64) string { return randomText(seed, width) }
		text := fmt.Sprintf(diff, line(1), line(2), line(3), line(4), line(5), randomText(6, 6)+"==")
		if clean, _ := check(t, New(), text); clean != strings.ReplaceAll(diff, "%s", blank) {
			t.Errorf("%q became %q", text, clean)
		}
	}
}

// Digests in base64 without padding are left out, because a list of them looks just like the lines of a key.
func TestListsOfDigestsAreNotKeys(t *testing.T) {
	for _, layout := range []string{
		"a.io/b v1.0.0 h1:%s=\n", "\"%s=\",\n", "\"0x%x\",\n", "%x\n", "id = \"%s\"\n", "ID=%s\n",
	} {
		text := fmt.Sprintf(layout+layout, randomText(1, 43), randomText(2, 43))
		if clean, _ := check(t, New(), text); clean != text {
			t.Errorf("%q became %q", text, clean)
		}
	}
}
