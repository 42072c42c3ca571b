package history

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// oldestFirst returns all entries in the order of an export.
func oldestFirst(s *Store) []Entry {
	entries := must(s.List(context.Background(), Filter{}))
	slices.Reverse(entries)
	return entries
}

func exported(s *Store) string { return must(Export(oldestFirst(s))) }

func importText(s *Store, text string) (Imported, error) {
	entries, err := Decode(strings.NewReader(text))
	if err != nil {
		return Imported{}, err
	}
	return s.Import(context.Background(), entries)
}

func TestImportGivesBackWhatWasExported(t *testing.T) {
	check(flag.Set("rapid.seed", "1"))
	check(flag.Set("rapid.checks", "30"))
	text := rapid.OneOf(rapid.String(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	anyEntry := rapid.Custom(func(t *rapid.T) Entry {
		return Entry{
			Conversation: rapid.SampledFrom([]Conversation{{}, design, window, {Kind: Auto, Name: "<é>"}}).Draw(t,
				"conversation"),
			BranchFrom: rapid.SampledFrom([]string{"", "0", "1"}).Draw(t, "origin"),
			Time:       time.Unix(0, rapid.Int64Range(0, 4e18).Draw(t, "time")).In(time.FixedZone("", 3600)),
			Mode:       rapid.String().Draw(t, "mode"),
			Model:      rapid.String().Draw(t, "model"),
			Query:      text.Draw(t, "query"),
			Context:    text.Draw(t, "context"),
			Position:   text.Draw(t, "position"),
			Response:   text.Draw(t, "response"),
			Files:      rapid.SliceOf(text).Draw(t, "files"),
			Failed:     rapid.Bool().Draw(t, "failed"),
			Result: rapid.SampledFrom([]json.RawMessage{
				nil, []byte(`null`), []byte(`{ "z": 1.50, "a": ["<&>", "\u003c", {}] }`),
			}).Draw(t, "result"),
		}
	})
	rapid.Check(t, func(rt *rapid.T) {
		from, to := InMemory(), InMemory()
		defer from.Close()
		defer to.Close()
		entries := rapid.SliceOfN(anyEntry, 0, 8).Draw(rt, "entries")
		for i, e := range entries {
			e.ID = fmt.Sprint(i)
			put(from, e)
		}
		file := exported(from)
		equal(t, "first import", must(importText(to, file)), Imported{Added: len(entries)})
		equal(t, "second import", must(importText(to, file)), Imported{Present: len(entries)})
		equal(t, "import into the source", must(importText(from, file)), Imported{Present: len(entries)})
		equal(t, "entries", must(to.List(t.Context(), Filter{})), must(from.List(t.Context(), Filter{})))
		equal(t, "export", exported(to), file)
	})
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/v1.json")))
	for name, text := range map[string]string{
		"BOM":      "\uFEFF" + clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"UTF-16BE": must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		s := closeLater(t, InMemory())
		must(importText(s, text))
		equal(t, name, exported(s), clean)
	}
}

func TestBadImportNamesTheCauseAndStoresNothing(t *testing.T) {
	s := closeLater(t, InMemory())
	second := func(entry string) string {
		return `{"format":"gemini-consult-history","version":1,"entries":[{"id":"a","time":"2026-05-04T12:00:00Z"},` +
			entry + `]}`
	}
	for text, want := range map[string]string{
		" \n":                          "empty",
		ExportMarkdown(oldestFirst(s)): "Markdown",
		"{\n\n\"format\": oops":        "line 3",
		second(`{}`)[:60]:              "unexpected end",
		strings.Repeat("[", 100_000):   "depth",
		"caf\xe9":                      "UTF-8",
		`[1]`:                          "not a history export",
		`{"format":"gemini-consult-history","version":2}`: "version 2",
		`{"format":"gemini-consult-history","version":1}`: `"entries"`,
		second(`{}`):                        `entry 2 of the export: it has no "id"`,
		second(`{"id":"b"}`):                `"time"`,
		second(`{"id":"b","kind":"x"}`):     `"kind"`,
		second(`{"id":"b","kind":"named"}`): `"name"`,
		second(`{"id":"b","answer":""}`):    `unknown field "answer"`,
	} {
		_, err := importText(s, text)
		wantError(t, err, want, "nothing was imported")
	}
	equal(t, "entries", ids(s.List(t.Context(), Filter{})), "")
}

func TestOversizeFileIsRefusedUnread(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "huge.json")))
	defer file.Close()
	check(file.Truncate(MaxImport + 1))
	_, err := Decode(file)
	wantError(t, err, "256 MB", "nothing was imported")
	equal(t, "bytes read", must(file.Seek(0, io.SeekCurrent)), 0)
}

func TestImportMergesByTimeAndReplacesNothing(t *testing.T) {
	s := closeLater(t, InMemory())
	put(s, entry(design, "mine"))
	older := entry(design, "older")
	older.Time = noon.Add(-time.Hour)
	done := must(s.Import(t.Context(), []Entry{older, entry(design, "same-time"), saying(design, "mine", "changed")}))
	equal(t, "import", done, Imported{Added: 2, Differing: []string{"mine"}})
	equal(t, "order", ids(s.Recall(t.Context(), design, "", 9)), "older mine same-time")
	equal(t, "stored", must(s.Get(t.Context(), "", "mine")), entry(design, "mine"))
}

func TestMarkdown(t *testing.T) {
	s := closeLater(t, InMemory())
	must(importText(s, string(must(os.ReadFile("testdata/v1.json")))))
	equal(t, "Markdown", ExportMarkdown(oldestFirst(s)), string(must(os.ReadFile("testdata/v1.md"))))
}

func TestMarkdownShowsTheSynthesisAndSources(t *testing.T) {
	e := entry(design, "a")
	e.Result = []byte(`{"synthesis":{"disputed":["the\nlock"],
		"evidence":[{"path":"a.go","line":3,"quote":"mu.Lock()"}]},
		"sources":[{"title":"Go","url":"https://go.dev"}]}`)
	for _, want := range []string{
		"### Disputed\n\n> - the lock\n", "> - a.go:3 (not verified): mu.Lock()\n", "> - Go: https://go.dev\n",
	} {
		if !strings.Contains(e.Markdown(), want) {
			t.Errorf("%q is not in:\n%s", want, e.Markdown())
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(string(must(os.ReadFile("testdata/v1.json"))))
	s := closeLater(f, InMemory())
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := importText(s, text); err != nil {
			wantError(t, err, "export", "nothing was imported")
		}
	})
}
