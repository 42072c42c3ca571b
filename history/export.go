package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	exportName    = "gemini-consult-history"
	exportVersion = 1
)

// export is the JSON file. Reading takes the entries raw, to name a faulty one.
type export[E Entry | json.RawMessage] struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Entries []E    `json:"entries"`
}

// Export renders entries as the JSON that [Decode] reads.
func Export(entries []Entry) (string, error) {
	return text.JSON(export[Entry]{exportName, exportVersion, entries})
}

// ExportMarkdown renders entries for people.
func ExportMarkdown(entries []Entry) string {
	return markdownTitle + "\n" + strings.Join(text.Each(entries, Entry.Markdown), "\n")
}

// MaxImport is the size in bytes of the largest export that Decode reads.
const MaxImport = 256 << 20

func badExport(format string, args ...any) error {
	return fault.New(fault.FileRefused, fmt.Sprintf(format, args...),
		"import reads what `gemini-consult history export --format json` writes; nothing was imported")
}

// Decode reads and checks a JSON export, in UTF-8 or UTF-16, for [Store.Import].
func Decode(r io.Reader) ([]Entry, error) {
	tooLarge := badExport("the export is over the limit of %d MB: export it one thread at a time", MaxImport>>20)
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > MaxImport {
			return nil, tooLarge
		}
	}
	data, err := io.ReadAll(io.LimitReader(text.NewReader(r), MaxImport+1))
	switch {
	case err != nil:
		return nil, badExport("cannot read the export: %v", err)
	case len(data) > MaxImport:
		return nil, tooLarge
	case len(bytes.TrimSpace(data)) == 0:
		return nil, badExport("the export is empty")
	case bytes.HasPrefix(data, []byte(strings.TrimSpace(markdownTitle))):
		return nil, badExport("this is a Markdown export, which is only for reading")
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, badExport("the export is neither UTF-8 nor UTF-16 with a byte order mark")
	}

	var file export[json.RawMessage]
	err = json.Unmarshal(data, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, badExport("the export is not valid JSON: line %d: %v", line, err)
	}
	switch {
	case file.Format != exportName:
		return nil, badExport(`this is not a history export: it lacks "format": %q`, exportName)
	case file.Version > exportVersion:
		return nil, badExport("the export has version %d, and this gemini-consult reads %d: upgrade it",
			file.Version, exportVersion)
	case err != nil || file.Version < 1 || file.Entries == nil:
		return nil, badExport(`the export needs a "version" number and an "entries" list`)
	}

	entries := make([]Entry, len(file.Entries))
	for i, raw := range file.Entries {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&entries[i])
		if err == nil {
			err = entries[i].normalize()
		}
		if err != nil {
			return nil, badExport("entry %d of the export: %v", i+1, err)
		}
	}
	return entries, nil
}

// Imported says what an import did.
type Imported struct {
	Added     int
	Present   int      // already stored, and the same
	Differing []string // ids already stored with other content, which stays
	Trimmed   int      // the oldest entries outside threads, past LogSize
}

// Import stores all of the entries that [Decode] returned, or none. They keep their order, and fall
// among the stored ones by time. A stored entry is never replaced, so
// importing twice is the same as once. A review's entry brings its state along,
// unless the store already has one for that subject.
func (s *Store) Import(ctx context.Context, entries []Entry) (Imported, error) {
	return write(ctx, s, func(c *conn) (done Imported) {
		var seq int64
		for _, e := range entries {
			stored := c.find(e.Owner, e.ID)
			switch {
			case stored.ID == "":
				seq = max(e.Time.UnixMicro(), seq+1)
				for value[bool](c, `SELECT 1 FROM entries WHERE seq = ?`, seq) {
					seq++
				}
				c.insert(inFile, seq, e, false)
				done.Added++
			case reflect.DeepEqual(stored.Entry, e):
				done.Present++
			default:
				done.Differing = append(done.Differing, e.ID)
			}
			seq = max(seq, stored.seq)
		}
		c.exec(`INSERT OR IGNORE INTO reviews SELECT * FROM reviews_in_entries`)
		done.Trimmed = c.trimLog(inFile)
		return done
	})
}
