package history

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const (
	searchedText = `concat_ws(char(10), query, context, position, response, nullif(files, 'null'),
		nullif(result, '') ->> '$.synthesis.recommendation')`
	indexBatch = 128
)

// Search returns the entries that hold every word of text, newest first. Case
// and accents do not count, and a word also matches the start of a longer one.
// Nothing in text is query syntax.
func (s *Store) Search(ctx context.Context, f Filter, text string) ([]Entry, error) {
	match, literals := searchTerms(text)
	if match == "" && len(literals) == 0 {
		return nil, fault.Invalid("give one or more words", "there is nothing to search for")
	}
	literalsJSON, err := json.Marshal(literals)
	if err != nil {
		return nil, err
	}
	if err := s.index(ctx); err != nil {
		return nil, err
	}
	return read(ctx, s, func(c *conn) ([]Entry, error) {
		return c.entries(filtered+`
			AND (?4 = '' OR seq IN (SELECT rowid FROM search WHERE search MATCH ?4))
			AND NOT EXISTS (SELECT 1 FROM json_each(?5) WHERE instr(`+searchedText+`, value) = 0)`+newestFirst,
			f.args(match, string(literalsJSON))...)
	})
}

// searchTerms splits text into an FTS5 query of quoted words, and the literals
// that the index cannot find: bare symbols, and scripts written without spaces.
func searchTerms(text string) (match string, literals []string) {
	separator := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	indexed := func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number) }
	unspaced := func(r rune) bool {
		return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer)
	}
	var phrases []string
	for word := range strings.FieldsFuncSeq(strings.ToValidUTF8(text, " "), separator) {
		if !strings.ContainsFunc(word, indexed) || strings.ContainsFunc(word, unspaced) {
			literals = append(literals, word)
			continue
		}
		phrase := `"` + strings.ReplaceAll(word, `"`, `""`) + `"`
		if last, _ := utf8.DecodeLastRuneInString(word); indexed(last) {
			phrase += "*" // but "C++" is not the start of "cache"
		}
		phrases = append(phrases, phrase)
	}
	return strings.Join(phrases, " "), literals
}

// index brings the search index up to date, so that Record need not. It works
// in batches and sleeps between them, to let other processes write.
func (s *Store) index(ctx context.Context) error {
	for {
		// Again after the batches, since a clear between them empties the index.
		missing, err := write(ctx, s, (*conn).unindexed)
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(missing, indexBatch) {
			start := time.Now()
			err := s.update(ctx, func(c *conn) error {
				return c.exec(`INSERT INTO search (rowid, text) SELECT seq, `+searchedText+` FROM entries
					WHERE seq BETWEEN ? AND ? AND`+notIndexed, batch[0], batch[len(batch)-1])
			})
			if err != nil || len(missing) <= indexBatch {
				return err
			}
			time.Sleep(time.Since(start) / 4)
		}
		if len(missing) == 0 {
			return nil
		}
	}
}

// search_docsize is FTS5's own list of the rows that it has indexed.
const notIndexed = ` seq NOT IN (SELECT id FROM search_docsize) `

// unindexed takes deleted entries out of the index, and lists those that are not in it yet.
func (c *conn) unindexed() ([]int64, error) {
	err := c.exec(`DELETE FROM search WHERE rowid IN (SELECT id FROM search_docsize WHERE id NOT IN (SELECT seq FROM entries))`)
	if err != nil {
		return nil, err
	}
	return column[int64](c, `SELECT seq FROM entries WHERE`+notIndexed+`ORDER BY seq`)
}

// dropIndex empties the search index. Deleting only some of its rows would
// leave their words in it.
func (c *conn) dropIndex() error {
	// search_data has two rows of bookkeeping even when it is empty.
	used, err := value[bool](c, `SELECT 1 FROM search_data LIMIT 1 OFFSET 2`)
	if err != nil || !used {
		return err
	}
	return c.exec(`INSERT INTO search (search) VALUES ('delete-all')`)
}
