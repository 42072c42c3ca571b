package history

import (
	"context"
	"database/sql"
	"errors"
)

// conn is one SQLite connection. It is held apart from the pool, because the
// pragmas and the tables in memory last only as long as their connection.
//
// Only the wait for a transaction takes a context: the statements in it are brief.
type conn struct {
	db    *sql.DB
	sql   *sql.Conn
	ready bool // setUp has succeeded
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

// transaction runs fn between begin and COMMIT, and rolls back if fn fails.
func (c *conn) transaction(ctx context.Context, begin string, fn func() error) error {
	_, err := c.sql.ExecContext(ctx, begin)
	if err == nil {
		err = fn()
	}
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil {
		_ = c.exec("ROLLBACK") // fails only where SQLite has rolled back already
	}
	return err
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.change(query, args...)
	return err
}

// change runs a statement and returns how many rows it changed.
func (c *conn) change(query string, args ...any) (int, error) {
	result, err := c.sql.ExecContext(context.Background(), query, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// each calls fn on every row of a query.
func (c *conn) each(fn func(*sql.Rows) error, query string, args ...any) error {
	rows, err := c.sql.QueryContext(context.Background(), query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := fn(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// collect returns one value for each row of a query. fields returns where the row's columns go.
func collect[T any](c *conn, fields func(*T) []any, query string, args ...any) (values []T, err error) {
	err = c.each(func(rows *sql.Rows) error {
		var v T
		err := rows.Scan(fields(&v)...)
		values = append(values, v)
		return err
	}, query, args...)
	return values, err
}

// value returns the one value that a query selects, or zero if there is no row.
func value[T any](c *conn, query string, args ...any) (T, error) {
	var v T
	err := c.each(func(rows *sql.Rows) error { return rows.Scan(&v) }, query, args...)
	return v, err
}
