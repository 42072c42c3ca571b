package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	if err := run(write(t, rows.String()), out, &printed); err != nil {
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
	if want := "130 prompts, 60 of 70 complaints found, precision 1.00\n"; printed.String() != want {
		t.Errorf("want %q in:\n%s", want, &printed)
	}
}

func TestBadDataIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                          "no prompt that is labelled failed",
		`{"failed":true}` + "\n{no": "row 2",
	} {
		err := run(write(t, content), filepath.Join(t.TempDir(), "weights.tsv"), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}
