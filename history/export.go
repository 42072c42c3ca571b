package history

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Format is a form of export.
type Format string

// The forms of export.
const (
	JSON     Format = "json"     // complete; what Decode reads
	Markdown Format = "markdown" // for people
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

// Export writes entries to w, oldest first, and returns their number.
func (s *Store) Export(ctx context.Context, w io.Writer, f Filter, format Format) (int, error) {
	entries, err := s.List(ctx, f)
	if err != nil {
		return 0, err
	}
	slices.Reverse(entries)
	if format == Markdown {
		sections := []string{markdownTitle}
		for _, e := range entries {
			sections = append(sections, e.Markdown())
		}
		_, err := io.WriteString(w, strings.Join(sections, "\n"))
		return len(entries), err
	}
	encoded, err := text.JSON(export[Entry]{exportName, exportVersion, append([]Entry{}, entries...)})
	if err != nil {
		return 0, err
	}
	_, err = io.WriteString(w, encoded)
	return len(entries), err
}
