package history

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"modernc.org/sqlite"
)

// schemaVersion is the last of the migrations. Step N is migrations/N.sql; a
// released step never changes.
const schemaVersion = 2

//go:embed migrations/*.sql
var migrations embed.FS

// busyTimeout is the longest wait for another process.
const busyTimeout = 5 * time.Second

// damagedMark joins the store's name and a time in the name of a damaged copy.
const damagedMark = ".damaged-"

// connect leaves s.conn open on the file that is at s.path now. After an
// error the caller must disconnect.
func (s *Store) connect() (err error) {
	if s.conn != nil && (s.path == "" || s.sameFile()) {
		return nil
	}
	// If there is a connection, another process has removed its file or set it aside.
	_ = s.disconnect()
	if s.path == "" {
		if s.conn, err = dial(":memory:"); err != nil {
			return err
		}
		return s.conn.setUp()
	}

	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	// SQLite would make the file 0644, and gives its side files the same mode.
	// O_EXCL, because closing any descriptor drops the process's locks on a file.
	if f, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = f.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if s.file, err = os.Stat(s.path); err != nil {
		return err
	}
	// On Windows, a FileInfo learns its file's identity when it is first compared.
	s.sameFile()
	dsn := fmt.Sprintf("file:%s?_busy_timeout=%d", url.PathEscape(s.path), busyTimeout.Milliseconds())
	if s.conn, err = dial(dsn); err != nil {
		return err
	}
	return s.conn.setUp()
}

// copyToMemory returns a connection to a copy of the store at path. It writes no file.
func copyToMemory(path string) (*conn, error) {
	// SQLite would make a WAL even to read, unless it is told that nobody writes.
	uri := "file:" + url.PathEscape(path) + "?mode=ro"
	if _, err := os.Stat(path + "-wal"); err != nil {
		uri += "&immutable=1"
	}
	c, err := dial(":memory:")
	if err != nil {
		return nil, err
	}
	c.err = c.sql.Raw(func(driver any) error {
		type restorer interface {
			NewRestore(uri string) (*sqlite.Backup, error)
		}
		backup, err := driver.(restorer).NewRestore(uri)
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
	if err := c.setUp(); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// sameFile reports whether the open file is still the one at s.path.
func (s *Store) sameFile() bool {
	now, err := os.Stat(s.path)
	return err == nil && os.SameFile(s.file, now)
}

// lock keeps other processes from opening the store or setting it aside.
// SQLite's own locks cover neither a racing switch to WAL nor a rename.
func (s *Store) lock() (*lockedfile.File, error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return nil, err
	}
	return lockedfile.OpenFile(s.path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
}

// setUp readies a new connection and brings the schema up to date.
//
// Temporary entries go in a table that SQLite keeps in this connection's memory.
// The view all_entries joins them to those in the file.
func (c *conn) setUp() error {
	version := c.version()
	c.exec(`PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY;
		PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608`)
	if version < schemaVersion {
		c.transaction(context.Background(), "BEGIN IMMEDIATE", func() {
			for step := version + 1; step <= schemaVersion; step++ {
				script, err := migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", step))
				c.fail(err)
				c.exec(fmt.Sprintf("%s PRAGMA user_version = %d", script, step))
			}
		})
	}
	c.exec(`CREATE TEMP TABLE temporary_entries AS SELECT * FROM entries WHERE false;
		CREATE TEMP VIEW all_entries AS SELECT * FROM entries UNION ALL SELECT * FROM temporary_entries`)
	c.ready = c.err == nil
	return c.err
}

// version returns the file's schema version, and fails if that is too new.
func (c *conn) version() int {
	version := value[int](c, "PRAGMA user_version")
	if version > schemaVersion {
		c.fail(fmt.Errorf("%w (format %d; this one reads up to %d)", errNewer, version, schemaVersion))
	}
	return version
}

// setAside renames a damaged store, unless another process has done so.
func (s *Store) setAside() error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	// Rename before closing, because closing would write the WAL into the damaged
	// file. Windows cannot rename an open file, so there it is closed first.
	defer func() { _ = s.disconnect() }()
	if runtime.GOOS == "windows" {
		_ = s.disconnect()
	}
	if !s.sameFile() {
		return nil
	}
	aside := s.path + damagedMark + time.Now().UTC().Format("20060102T150405.000000")
	// The database goes last, so that a crash leaves no old WAL beside a new one.
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(s.path+suffix, aside+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it is damaged and cannot be set aside: %w", err)
		}
	}
	s.notify("the history store was damaged: it was set aside as %s, and a new one started", aside)
	return nil
}
