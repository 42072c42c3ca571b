package review

import (
	"bytes"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func suggested(line int, quote, suggestion string) finding.Record {
	f := finding.Finding{Path: "a.go", Line: line, Quote: quote, Suggestion: suggestion, Replaces: true}
	return finding.Record{Finding: f, Content: text.Digest("a\nb\na\n")}
}

func TestApplyKeepsTheEncodingAndTheLineEndings(t *testing.T) {
	for _, scheme := range []encoding.Encoding{
		encoding.Nop, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			save := func(content string) []byte {
				saved, _ := scheme.NewEncoder().Bytes([]byte(strings.ReplaceAll(content, "\n", newline)))
				return saved
			}
			for before, after := range map[string]string{
				"a\nb\né\n": "x\n😀\nz\né\n", "é\na\nb\n": "é\nx\n😀\nz\n",
				"é\na\nb": "é\nx\n😀\nz", "a\nb\n\n": "x\n😀\nz\n\n",
			} {
				got, _, err := Apply(suggested(1, "a\nb", "x\n😀\nz"), save(before), strings.Clone)
				if !bytes.Equal(got, save(after)) || err != nil {
					t.Errorf("%q became %q, %v", save(before), got, err)
				}
			}
		}
	}
}

func TestApplyChangesOnlyTheQuotedLines(t *testing.T) {
	repeated, outdated, prose := suggested(1, "a", "x"), suggested(1, "a", "x"), suggested(1, "a", "x")
	repeated.Repeated, outdated.Outdated, prose.Replaces = true, true, false
	for name, test := range map[string]struct {
		f                   finding.Record
		before, after, says string
	}{
		"the second of two":     {f: suggested(3, "a", "x"), before: "a\nb\na\n", after: "a\nb\nx\n"},
		"mixed endings":         {f: suggested(2, "b", "x\ny"), before: "a\nb\r\nc\n", after: "a\nx\r\ny\r\nc\n"},
		"a last line":           {f: suggested(2, "b", "x\ny"), before: "a\r\nb", after: "a\r\nx\r\ny"},
		"Latin-1":               {f: suggested(2, "a", "x"), before: "\xe9\na\n", after: "\xe9\nx\n"},
		"moved down":            {f: suggested(1, "a", "x"), before: "new\na\n", after: "new\nx\n"},
		"drops a line":          {f: suggested(1, "a\nb", "a"), before: "a\nb\n", after: "a\n"},
		"moved and copied":      {f: suggested(1, "a", "x"), before: "new\na\na\n", says: "changed since"},
		"only its twin is left": {f: repeated, before: "fixed\na\n", says: "changed since"},
		"its twin moved in":     {f: suggested(3, "a", "x"), before: "y\nz\na\nb\na\n", says: "more than once"},
		"edited":                {f: suggested(1, "a", "x"), before: "a // note\n", says: "changed since"},
		"indented":              {f: suggested(1, "a", "x"), before: "\ta\n", says: "changed since"},
		"emptied":               {f: suggested(9, "a\nb\nc", "x"), says: "changed since"},
		"outdated":              {f: outdated, before: "a\n", says: "changed since"},
		"applied before":        {f: suggested(1, "a", "guard\na"), before: "guard\na\n", says: "already"},
		"a placeholder":         {f: suggested(1, "a", "[REDACTED:github-pat]"), before: "a\n", says: "redacted"},
		"no exact suggestion":   {f: prose, before: "a\n", says: "no suggestion"},
		"UTF-8 into Latin-1":    {f: suggested(2, "a", "é"), before: "\xe9\na\n", says: "not UTF-8"},
		"damaged UTF-16":        {f: suggested(1, "a", "x"), before: "\xff\xfea\x00\n\x00b", says: "encoding"},
	} {
		got, _, err := Apply(test.f, []byte(test.before), strings.Clone)
		if string(got) != test.after || (err == nil) != (test.says == "") {
			t.Errorf("%s: got %q, %v", name, got, err)
		} else if err != nil {
			has(t, err.Error(), test.says)
		}
	}
}

func TestTheDiffOfApplyIsAPatch(t *testing.T) {
	const before = "top\na\nb\nend\n"
	edited, diff, _ := Apply(suggested(2, "a\nb", "x\n\nz"), []byte(before), strings.Clone)
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err != nil || len(files) != 1 {
		t.Fatalf("%v\n%s", err, diff)
	}
	var patched bytes.Buffer
	err = gitdiff.Apply(&patched, strings.NewReader(before), files[0])
	if err != nil || patched.String() != string(edited) {
		t.Errorf("the patch gives %q, %v", &patched, err)
	}
}
