package history

import (
	"context"
	"database/sql"
	"errors"
)

// conn is one SQLite connection that prepares each statement once. Only the
// wait for a transaction heeds a context: the statements in it are brief, and
// watching a context costs a goroutine for each.
type conn struct {
	db         *sql.DB
	pinned     *sql.Conn
	statements map[string]*sql.Stmt
}

func dial(dsn string) (*conn, error) {
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	pinned, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &conn{db: db, pinned: pinned, statements: map[string]*sql.Stmt{}}, nil
}

func (c *conn) close() error {
	var errs []error
	for _, statement := range c.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, c.pinned.Close(), c.db.Close())...)
}

func (c *conn) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := c.statements[query]; ok {
		return statement, nil
	}
	statement, err := c.pinned.PrepareContext(context.Background(), query)
	if err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *conn) transaction(ctx context.Context, begin string, fn func() error) error {
	statement, err := c.prepare(begin)
	if err != nil {
		return err
	}
	if _, err = statement.ExecContext(ctx); err == nil {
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
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// each calls fn on every row of a query.
func (c *conn) each(fn func(*sql.Rows) error, query string, args ...any) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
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

// value returns the one value that a query selects, or zero if there is no row.
func value[T any](c *conn, query string, args ...any) (T, error) {
	var v T
	err := c.each(func(rows *sql.Rows) error { return rows.Scan(&v) }, query, args...)
	return v, err
}
