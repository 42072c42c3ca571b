// Package history keeps a project's consultations, and the little state that
// its processes share, in one SQLite file.
//
// Call [New], then [Store.Recall] before a consultation and [Store.Record]
// after it. A Store is safe for concurrent use, and any number of processes
// may use the same file. Text is stored as given: redact it first.
package history

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Store is one project's history.
type Store struct {
	path string // "" in memory
	// usage is the store that holds the usage of all projects. Its own usage is nil.
	usage *Store

	connMu chan struct{} // guards this group; a channel, so that the wait can be cancelled
	conn   *conn
	file   os.FileInfo // the file that conn has open
	closed bool

	mu      sync.Mutex
	notices []string
}

// New returns the store of a project. It does no I/O: the store connects at
// first use, and again on the call after a failure.
func New(stateDir, projectRoot string) *Store {
	sum := sha256.Sum256([]byte(filepath.Clean(projectRoot)))
	s := InMemory()
	s.path = filepath.Join(stateDir, "history", fmt.Sprintf("%x.db", sum[:12]))
	s.usage.path = filepath.Join(stateDir, "usage.db")
	return s
}

// InMemory returns a store that writes no file and lasts until it is closed.
func InMemory() *Store {
	return &Store{connMu: make(chan struct{}, 1), usage: &Store{connMu: make(chan struct{}, 1)}}
}

// Path returns the database file, or "" for a store in memory.
func (s *Store) Path() string { return s.path }

// Notices returns, once, what the user should be told about the store.
func (s *Store) Notices() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := s.notices
	s.notices = nil
	if s.usage != nil {
		notices = append(notices, s.usage.Notices()...)
	}
	return notices
}

func (s *Store) notify(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices = append(s.notices, fmt.Sprintf(format, args...))
}

// Close waits for the call in progress, and releases the files and the temporary
// entries. Later calls fail.
func (s *Store) Close() error {
	return errors.Join(s.close(), s.usage.close())
}

func (s *Store) close() error {
	s.connMu <- struct{}{}
	defer func() { <-s.connMu }()
	s.closed = true
	return s.disconnect()
}

func (s *Store) disconnect() error {
	if s.conn == nil {
		return nil
	}
	err := s.conn.close()
	s.conn = nil
	return err
}

// read runs fn on one snapshot of the store. If the store cannot be written, fn
// gets a copy in memory, because opening and migrating the file both write to it.
func read[T any](ctx context.Context, s *Store, fn func(*conn) T) (T, error) {
	result, err := transact(ctx, s, "BEGIN", fn)
	if !readOnly(err) {
		return result, err
	}
	c, copyErr := copyToMemory(s.path)
	if copyErr != nil {
		return result, err
	}
	defer func() { _ = c.close() }()
	if copied := fn(c); c.err == nil {
		return copied, nil
	}
	return result, c.err
}

// write runs fn as the only writer of all processes, and keeps all of its changes or none.
func write[T any](ctx context.Context, s *Store, fn func(*conn) T) (T, error) {
	return transact(ctx, s, "BEGIN IMMEDIATE", fn)
}

// update is write for a change that has no result.
func (s *Store) update(ctx context.Context, fn func(*conn)) error {
	_, err := write(ctx, s, func(c *conn) any {
		fn(c)
		return nil
	})
	return err
}

// transact runs fn in a transaction that starts with begin. With an error, the result is zero.
func transact[T any](ctx context.Context, s *Store, begin string, fn func(*conn) T) (T, error) {
	var result, zero T
	err := s.use(ctx, func(c *conn) {
		c.transaction(ctx, begin, func() {
			// A newer program may have migrated the file since it was opened.
			c.version()
			// Another process's ClearAll cannot reach the temporary entries, so the older ones are deleted here.
			c.exec(`DELETE FROM temporary_entries WHERE (`+selectMark+`) BETWEEN time AND ?`,
				markClearedAll, time.Now().UnixNano())
			result = fn(c)
		})
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// use runs fn on the connection, one caller at a time. If the file proves damaged, it is set aside and
// fn runs once more on a fresh one.
func (s *Store) use(ctx context.Context, fn func(*conn)) error {
	select {
	case s.connMu <- struct{}{}:
		defer func() { <-s.connMu }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.closed {
		return errors.New("the history store is closed")
	}
	attempt := func() error {
		if err := s.connect(); err != nil {
			return err
		}
		s.conn.err = nil
		fn(s.conn)
		return s.conn.err
	}
	err := attempt()
	if damaged(err) {
		if err = s.setAside(); err == nil {
			err = attempt()
		}
	}
	if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ctx.Err()) {
		return err
	}
	// A connection that was opened read-only stays so after the cause is fixed, so
	// start a new one. Keep the connection through a transient fault, because it holds the temporary entries.
	if s.path != "" && (s.conn == nil || !s.conn.ready || !transient(err)) {
		_ = s.disconnect()
	}
	return storeError(s.path, err)
}

// ErrNotFound means that the owner has no consultation with the given id.
var ErrNotFound error = fault.New(fault.NotFound, "no such consultation",
	"`gemini-consult history list` shows the ids; outside named threads only the last 1,000 are kept")

// ErrCleared means that an entry was not stored, because its conversation was cleared after it started.
var ErrCleared = errors.New("the conversation was cleared meanwhile")

var (
	errNewer   = errors.New("it was written by a newer gemini-consult")
	errReading = errors.New("another process is still reading it")
)

// storeError is a fault in the file at path, or in reaching it.
func storeError(path string, err error) error {
	hint := "check that the folder is writable and its disk has space, or set GEMINI_STATE_DIR to another folder"
	switch {
	case errors.Is(err, errNewer):
		hint = "upgrade gemini-consult, or set GEMINI_STATE_DIR to another folder"
	case errors.Is(err, errReading), sqliteCode(err) == sqlite3.SQLITE_BUSY:
		hint = "close the program that holds the file open, and try again"
	}
	return fault.Wrap(fault.History, fmt.Errorf("history store %s: %w", path, err), hint)
}

// sqliteCode returns SQLite's primary result code in err, or 0.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// readOnly reports whether err means that the store or its folder cannot be written.
func readOnly(err error) bool {
	code := sqliteCode(err)
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) ||
		code == sqlite3.SQLITE_READONLY || code == sqlite3.SQLITE_CANTOPEN
}

// transient reports whether err may go away without a new connection.
func transient(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_FULL || errors.Is(err, errReading)
}

func damaged(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB
}
