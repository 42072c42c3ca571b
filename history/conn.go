package history

import (
	"context"
	"database/sql"
	"errors"
	"iter"
)

// conn is one SQLite connection. It is held apart from the pool, because the
// pragmas and the tables in memory last only as long as their connection.
//
// Like a [bufio.Writer], a conn keeps its first error. Every later statement then does nothing and returns zero, the
// transaction is rolled back, and [Store.use] returns that error.
//
// Only the wait for a transaction takes a context: the statements in it are brief.
type conn struct {
	db    *sql.DB
	sql   *sql.Conn
	ready bool // setUp has succeeded
	err   error
}

func dial(dsn string) (*conn, error) {
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	held, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &conn{db: db, sql: held}, nil
}

func (c *conn) close() error { return errors.Join(c.sql.Close(), c.db.Close()) }

// fail keeps err, which may be nil, unless there is an earlier error.
func (c *conn) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// transaction runs fn between begin and COMMIT, and rolls back if anything fails.
func (c *conn) transaction(ctx context.Context, begin string, fn func()) {
	if c.err == nil {
		_, c.err = c.sql.ExecContext(ctx, begin)
	}
	fn()
	c.exec("COMMIT")
	if c.err != nil {
		// This fails only if no transaction is open.
		_, _ = c.sql.ExecContext(context.Background(), "ROLLBACK")
	}
}

// exec runs a statement and returns how many rows it changed.
func (c *conn) exec(statement string, args ...any) int {
	if c.err != nil {
		return 0
	}
	var result sql.Result
	if result, c.err = c.sql.ExecContext(context.Background(), statement, args...); c.err != nil {
		return 0
	}
	changed, err := result.RowsAffected()
	c.fail(err)
	return int(changed)
}

// query yields a value for each row of a query. columns returns where in the value the row's columns go.
func query[T any](c *conn, columns func(*T) []any, statement string, args ...any) iter.Seq[T] {
	return func(yield func(T) bool) {
		if c.err != nil {
			return
		}
		var rows *sql.Rows
		if rows, c.err = c.sql.QueryContext(context.Background(), statement, args...); c.err != nil {
			return
		}
		defer rows.Close()
		for rows.Next() {
			var v T
			c.fail(rows.Scan(columns(&v)...))
			if c.err != nil || !yield(v) {
				return
			}
		}
		c.fail(rows.Err())
	}
}

// value returns the one value that a query selects, or zero if there is no row.
func value[T any](c *conn, statement string, args ...any) (v T) {
	for v = range query(c, func(v *T) []any { return []any{v} }, statement, args...) {
		break
	}
	return v
}
