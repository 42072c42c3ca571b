package history

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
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

// normalized checks e and returns it as the store gives it back, in a form
// that also survives a JSON export unchanged.
func (e Entry) normalized() (Entry, error) {
	switch {
	case e.ID == "":
		return e, errors.New(`it has no "id"`)
	case !slices.Contains([]Kind{None, Default, Auto, Named}, e.Kind):
		return e, fmt.Errorf(`its "kind" is %q, not named, default or auto`, e.Kind)
	case e.Kind == Named && e.Name == "":
		return e, errors.New(`its thread has no "name"`)
	case !fromNanos(e.Time.UnixNano()).Equal(e.Time):
		return e, errors.New(`its "time" is missing or out of range`)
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
			return e, fmt.Errorf(`its "result" is not JSON: %w`, err)
		}
		e.Result = compact.Bytes()
	}
	return e, nil
}

func fromNanos(n int64) time.Time { return time.Unix(0, n).UTC() }

// A timeColumn scans a column of nanoseconds into a time.
type timeColumn struct{ time *time.Time }

// Scan implements [sql.Scanner].
func (t timeColumn) Scan(column any) error {
	nanos, _ := column.(int64) // The tables are strict.
	*t.time = fromNanos(nanos)
	return nil
}

const (
	entryColumns = `owner, id, kind, name, branch_from, time, failed, mode, model,
		files, result, query, context, position, response`
	selectFrom     = `SELECT seq, ` + entryColumns + ` FROM `
	inConversation = ` owner = ?1 AND kind = ?2 AND name = ?3 `
)

// These are the two tables of entries.
const (
	inFile   = "entries"
	inMemory = "temporary_entries"
)

func (c *conn) insert(table string, seq int64, e Entry, unlogged bool) error {
	files, err := json.Marshal(e.Files)
	if err != nil {
		return err
	}
	return c.exec(`INSERT INTO `+table+` (seq, unlogged, `+entryColumns+`)
		VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`,
		seq, unlogged, e.Owner, e.ID, e.Kind, e.Name, e.BranchFrom, e.Time.UnixNano(), e.Failed, e.Mode, e.Model,
		string(files), string(e.Result), e.Query, e.Context, e.Position, e.Response)
}

// row is an entry and its place in the store's order.
type row struct {
	seq int64
	Entry
}

// scanRow reads a row of a query that starts with selectFrom.
func scanRow(rows *sql.Rows) (row, error) {
	var r row
	var files, result string
	err := rows.Scan(&r.seq, &r.Owner, &r.ID, &r.Kind, &r.Name, &r.BranchFrom, timeColumn{&r.Time}, &r.Failed,
		&r.Mode, &r.Model, &files, &result, &r.Query, &r.Context, &r.Position, &r.Response)
	if err == nil {
		err = json.Unmarshal([]byte(files), &r.Files)
	}
	if err != nil {
		return r, fmt.Errorf("%w: %w", errBadRow, err)
	}
	if result != "" {
		r.Result = json.RawMessage(result)
	}
	return r, nil
}

// last returns the newest entry that meets a condition, temporary or not, or ErrNotFound.
func (c *conn) last(condition string, args ...any) (row, error) {
	var r row
	err := c.each(func(rows *sql.Rows) (err error) {
		r, err = scanRow(rows)
		return err
	}, selectFrom+`all_entries WHERE `+condition+` ORDER BY seq DESC LIMIT 1`, args...)
	if err == nil && r.ID == "" {
		err = ErrNotFound
	}
	return r, err
}

func (c *conn) find(owner, id string) (row, error) {
	r, err := c.last(`owner = ? AND id = ?`, owner, id)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w: %.80q", err, id)
	}
	return r, err
}
