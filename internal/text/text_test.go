package text

import (
	"encoding/json"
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
		short, cut := Shorten(plain, limit), utf8.RuneCountInString(plain) > limit
		if !utf8.ValidString(short) || cut && !strings.Contains(short, " left out ") || !cut && short != plain {
			t.Errorf("shortened to %q", short)
		}
	})
}

func TestEncodeLikeKeepsTheEncoding(t *testing.T) {
	for saved, want := range map[string]string{
		"":               "\u00e9\r\n",
		"caf\xe9":        "\u00e9\r\n",
		"\xef\xbb\xbfa":  "\xef\xbb\xbf\u00e9\r\n",
		"\xef\xbb\xbf":   "\xef\xbb\xbf\u00e9\r\n",
		"\xff\xfea\x00":  "\xff\xfe\xe9\x00\r\x00\n\x00",
		"\xfe\xff\x00a":  "\xfe\xff\x00\xe9\x00\r\x00\n",
		"\xff\xfea\x00b": "", // half a character
	} {
		got, err := EncodeLike([]byte(saved), "\u00e9\r\n")
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("like %q: got %q, %v; want %q", saved, got, err, want)
		}
	}
}

func TestJSONHoldsNothingActive(t *testing.T) {
	const value = "\x1b[2J \x7f \u009b \u202e \u2066 ###[error] \\##[ <\u00e9>"
	encoded, err := JSON(value)
	if err != nil || Plain(encoded) != encoded || strings.Contains(encoded, "##[") {
		t.Errorf("got %q, %v", encoded, err)
	}
	var decoded string
	if err := json.Unmarshal([]byte(encoded), &decoded); err != nil || decoded != value {
		t.Errorf("it reads back as %q, %v", decoded, err)
	}
}
