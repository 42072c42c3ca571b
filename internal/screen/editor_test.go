package screen

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// typeKeys returns the lines that an editor reads, and what is left on a terminal of 12 columns and 4 rows.
func typeKeys(t *testing.T, keys string) (lines []string, shown string) {
	terminal := testbed.NewEmulator(12, 4)
	oneByOne := bufio.NewReader(iotest.OneByteReader(strings.NewReader(keys)))
	e := &Editor{Keys: oneByOne, Screen: Screen{Out: terminal, Size: func() (int, int) { return 12, 4 }}}
	for {
		line, err := e.ReadLine()
		if errors.Is(err, io.EOF) {
			return lines, terminal.Text()
		}
		testbed.Must(t, err)
		lines = append(lines, line)
	}
}

func TestEditing(t *testing.T) {
	long := strings.Repeat("0123456789\n", 1000)
	for keys, want := range map[string][]string{
		"bc\x01a\x05d\r":                       {"abcd"},
		"日本語\x1b[D\x7fx\x1b[3~\r":              {"日x"},
		"one two  \x17x\x1bb\x1bb\x1bf\x0b!\r": {"one!"},
		"a\rb\x1b[A\x1b[A2\rc\x1bOA\x1b[B\r":   {"a", "a2", "c"},
		"lost\x03kept\x1b[15~\x07\r\x03more\r": {"kept"},
		"a\nb\x1b\rc\r":                        {"a\nb\nc"},
		"a\nb\nc\x1b[A\x01x\x1b[B!\r":          {"a\nxb\nc!"},
		"a\nb\x15c\x1b[A\x01\x0b\r":            {"\nc"},
		"ab\x02\x04\r\x04more\r":               {"a"},
		"\x1b[200~a\r\n\tb\rc\x1b[201~d\r":     {"a\n\tb\ncd"},
		"\x1b[200~never ends\x03\r":            {"never ends"},
		"\x1b[200~" + long + "\x1b[201~?\r":    {long + "?"},
	} {
		if got, _ := typeKeys(t, keys); !slices.Equal(got, want) {
			t.Errorf("%.60q gave %.60q", keys, got)
		}
	}
}

func TestTheEditorLeavesNoTraceOfWhatWasErased(t *testing.T) {
	for keys, want := range map[string]string{
		"日本語の長い文章\x7f\x7f\x7f\x7f\x01x\r":                                 "> x日本語の\n>",
		strings.Repeat("long ", 20) + "\x01\x0bshort\r":                   "> short\n>",
		"\x1b[200~1\r2\r3\r4\r5\x1b[2J\x1b[201~\x10\x10\x10\x10\x01the\r": "> the1\n2\n3\n4\n5\n>",
	} {
		if _, shown := typeKeys(t, keys); shown != want {
			t.Errorf("%q left:\n%s", keys, shown)
		}
	}
}

func FuzzEditor(f *testing.F) {
	f.Add("a\x1b[200~\x1b]0;b\x1b[201~\x1b[D\x1b[D\x17日\x1b[A\r")
	f.Fuzz(func(t *testing.T, keys string) { typeKeys(t, keys) })
}
