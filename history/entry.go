package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// Kind says what started a conversation.
type Kind string

// The kinds of conversation.
const (
	None    Kind = ""        // no conversation: the entry is only logged
	Default Kind = "default" // a server process's own; Name is its random id
	Auto    Kind = "auto"    // automatic consultations; Name is Claude's session id
	Named   Kind = "named"   // a thread, which lasts until it is cleared
)

// Conversation names a series of exchanges; each prompt includes the earlier ones.
type Conversation struct {
	Owner string `json:"owner,omitempty"` // a token's subject, or "" for the local user
	Kind  Kind   `json:"kind,omitempty"`
	Name  string `json:"name,omitempty"`
}

// Entry is one consultation.
type Entry struct {
	ID string `json:"id"`
	Conversation
	BranchFrom string          `json:"branch_from,omitempty"`
	Time       time.Time       `json:"time"`
	Mode       string          `json:"mode,omitempty"`
	Model      string          `json:"model,omitempty"`
	Query      string          `json:"query"`
	Context    string          `json:"context,omitempty"`
	Position   string          `json:"position,omitempty"`
	Response   string          `json:"response"`
	Files      []string        `json:"files,omitempty"`
	Failed     bool            `json:"failed,omitempty"` // logged, but never recalled
	Result     json.RawMessage `json:"result,omitempty"` // the result without its response
}

// normalize checks e, and puts it in the form in which the store gives it back. That form
// also survives a JSON export unchanged.
func (e *Entry) normalize() error {
	switch {
	case e.ID == "":
		return errors.New(`it has no "id"`)
	case !slices.Contains([]Kind{None, Default, Auto, Named}, e.Kind):
		return fmt.Errorf(`its "kind" is %q, not named, default or auto`, e.Kind)
	case e.Kind == Named && e.Name == "":
		return errors.New(`its thread has no "name"`)
	case !fromNanos(e.Time.UnixNano()).Equal(e.Time):
		return errors.New(`its "time" is missing or out of range`)
	}
	e.Time = e.Time.UTC()
	for _, text := range []*string{&e.Query, &e.Context, &e.Position, &e.Response} {
		*text = strings.ToValidUTF8(*text, "\uFFFD")
	}
	if len(e.Files) == 0 {
		e.Files = nil
	}
	if len(e.Result) > 0 {
		var compact bytes.Buffer
		if err := json.Compact(&compact, e.Result); err != nil {
			return fmt.Errorf(`its "result" is not JSON: %w`, err)
		}
		e.Result = compact.Bytes()
	}
	return nil
}

func fromNanos(n int64) time.Time { return time.Unix(0, n).UTC() }

// A timeColumn scans a column of nanoseconds into a time.
type timeColumn struct{ time *time.Time }

// Scan implements [sql.Scanner].
func (t timeColumn) Scan(column any) error {
	// The tables are strict, so the column has this type.
	nanos, _ := column.(int64)
	*t.time = fromNanos(nanos)
	return nil
}

// A jsonColumn scans a column of JSON text into a value. A column that is empty or unreadable leaves the value unset,
// so that the rest of the entry can still be read and exported.
type jsonColumn struct{ value any }

// Scan implements [sql.Scanner].
func (j jsonColumn) Scan(column any) error {
	encoded, _ := column.(string)
	_ = json.Unmarshal([]byte(encoded), j.value)
	return nil
}

const (
	entryColumns = `owner, id, kind, name, branch_from, time, failed, mode, model,
		files, result, query, context, position, response`
	inConversation = ` owner = ?1 AND kind = ?2 AND name = ?3 `
)

// These are the two tables of entries.
const (
	inFile   = "entries"
	inMemory = "temporary_entries"
)

func (c *conn) insert(table string, seq int64, e Entry, unlogged bool) {
	files, err := json.Marshal(e.Files)
	c.fail(err)
	c.exec(`INSERT INTO `+table+` (seq, unlogged, `+entryColumns+`)
		VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`,
		seq, unlogged, e.Owner, e.ID, e.Kind, e.Name, e.BranchFrom, e.Time.UnixNano(), e.Failed, e.Mode, e.Model,
		string(files), string(e.Result), e.Query, e.Context, e.Position, e.Response)
}

// row is an entry and its place in the store's order. The zero row stands for no entry.
type row struct {
	seq int64
	Entry
}

// rows yields the rows that a query selects. from is what follows the query's FROM.
func (c *conn) rows(from string, args ...any) iter.Seq[row] {
	return query(c, func(r *row) []any {
		return []any{&r.seq, &r.Owner, &r.ID, &r.Kind, &r.Name, &r.BranchFrom, timeColumn{&r.Time}, &r.Failed,
			&r.Mode, &r.Model, jsonColumn{&r.Files}, jsonColumn{&r.Result},
			&r.Query, &r.Context, &r.Position, &r.Response}
	}, `SELECT seq, `+entryColumns+` FROM `+from, args...)
}

// last returns the newest entry that meets a condition, temporary or not.
func (c *conn) last(condition string, args ...any) row {
	for r := range c.rows(`all_entries WHERE `+condition+` ORDER BY seq DESC LIMIT 1`, args...) {
		return r
	}
	return row{}
}

func (c *conn) find(owner, id string) row { return c.last(`owner = ? AND id = ?`, owner, id) }

// require is find for an entry that must exist. It fails with ErrNotFound.
func (c *conn) require(owner, id string) row {
	r := c.find(owner, id)
	if r.ID == "" {
		c.fail(fmt.Errorf("%w: %.80q", ErrNotFound, id))
	}
	return r
}
