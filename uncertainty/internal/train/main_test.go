package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLearnsOnlyWordsOfSeveralOwners(t *testing.T) {
	var rows strings.Builder
	add := func(source int, text string, failed bool) {
		row := fmt.Sprintf(`{"source":"owner%d/repo","license":"MIT","text":%q,"failed":%v}`+"\n", source, text, failed)
		rows.WriteString(strings.Repeat(row, 10))
	}
	for source := range minOwners + 1 {
		add(source, "kaput", true)
		add(source, "onward", false)
	}
	add(0, "private", true)
	out := filepath.Join(t.TempDir(), "weights.tsv")
	var printed strings.Builder
	if err := run(options{prompts: write(t, rows.String()), out: out}, &printed); err != nil {
		t.Fatal(err)
	}
	table, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]bool{"\tkaput\n": true, "owner3/repo (MIT)": true, "private": false} {
		if strings.Contains(string(table), part) != want {
			t.Errorf("the table holds %q: want %v", part, want)
		}
	}
	if want := "complaints all 130 46.2 60 of 70 0.86 1.00"; !strings.Contains(text.OneLine(printed.String()), want) {
		t.Errorf("want %q in:\n%s", want, &printed)
	}
}

func TestBadDataIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                          "no prompt that is labelled failed",
		`{"failed":true}` + "\n{no": "row 2",
	} {
		err := run(options{prompts: write(t, content)}, io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}

func TestStuck(t *testing.T) {
	// In each turn, c is a complaint, e an edit of code and d an edit of a document.
	for conversation, want := range map[string][]int{
		"ce e":         nil,
		"- ce e e e e": {1, 2, 3, 4},
		"- c - - c":    {4},
		"- c - - - c":  nil,
		"- cd d":       nil,
	} {
		var turns []turn
		for i, marks := range strings.Fields(conversation) {
			next := turn{Index: i, Failed: strings.Contains(marks, "c")}
			for mark, file := range map[string]string{"e": "main.go", "d": "README.md"} {
				if strings.Contains(marks, mark) {
					next.Steps = append(next.Steps, step{Tool: "Edit", Target: file})
				}
			}
			turns = append(turns, next)
		}
		var got []int
		for i, fires := range stuck(turns, func(t turn) bool { return t.Failed }) {
			if fires {
				got = append(got, i)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q fires at %v, want %v", conversation, got, want)
		}
	}
}
