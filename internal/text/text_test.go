package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDecode(t *testing.T) {
	for _, saved := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		if got, err := Decode([]byte(saved)); got != "é" {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
	for _, saved := range []string{"caf\xe9 au lait", "a\x00b\x00"} {
		if got, err := Decode([]byte(saved)); err == nil {
			t.Errorf("%q was misread as %q", saved, got)
		}
	}
}

func FuzzPlainAndShorten(f *testing.F) {
	f.Add("\x1b\x1b[0m[31m\u202e\u009b日本語\r\n", 2)
	f.Fuzz(func(t *testing.T, input string, limit int) {
		plain := Plain(input)
		if strings.ContainsAny(plain, "\x1b\r\a\u009b\u202e") || Plain(plain) != plain {
			t.Errorf("%q is not plain", plain)
		}
		limit = max(limit, 0)
		short, cut := Shorten(plain, limit)
		if !utf8.ValidString(short) || cut != (utf8.RuneCountInString(plain) > limit) || !cut && short != plain {
			t.Errorf("shortened to %q", short)
		}
	})
}
