package source

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

// Source is somewhere that rows come from. It may be opened more than once.
type Source interface {
	// Open learns the source's columns. A source that is costly to read starts
	// on its rows only at the first Next. The context covers the whole read.
	Open(ctx context.Context, req Request) (Reader, error)
}

// Request tells a source what its reader knows and needs.
type Request struct {
	// Target is the warehouse's URL, for a database source that names no other.
	// It is empty for a warehouse that was opened with a pool or a connect function.
	Target string
	// Connect, if set, lends a connection to the warehouse, and release gives it
	// back. It goes before Target.
	Connect func(ctx context.Context) (conn *pgx.Conn, release func(), err error)
	// Key has, for each column that must be there, the names that it may go by.
	// A file's header is the first row that has them all.
	Key [][]string
	// Times names the columns that say when a row holds, and Deletes says which rows
	// are deletes. A source that computes columns or drops rows must keep each delete,
	// with its key and its times.
	Times   []string
	Deletes Deletes
	// Skip reports that a column's values are not wanted. The source still
	// lists the column, and may give NULL for it. Nil skips nothing.
	Skip func(column string) bool
	// Secret means that some values are masked once they are read, so that no message may quote a row.
	Secret bool
	// Tracking, if set, asks a database for a Cursor.
	Tracking *Tracking
	// Shared is set if the source is one of a list.
	Shared *Shared
	// LockTimeout bounds a database's wait for a lock. Zero leaves it to the source.
	LockTimeout time.Duration
}

// Skips reports whether a database may give NULL for one of its columns. It may
// not where another differs only in case or punctuation, since Skip cannot tell them apart.
func (r Request) Skips(columns []row.Column, name string) bool {
	return r.Skip != nil && r.Skip(name) && !slices.ContainsFunc(columns, func(c row.Column) bool {
		return c.Name != name && row.SameName(c.Name, name)
	})
}

// Reader yields the rows of an open source.
type Reader interface {
	// Info describes the rows. It does not change.
	Info() Info
	// Next returns the next row, which is valid until the next call, or io.EOF.
	// After a *BadRow error reading may go on; any other error is final.
	Next() (row.Row, error)
	// Line returns the line or row number of what Next last returned, from 1.
	Line() int64
	// Close releases the source, whether or not it was read to its end.
	Close() error
}

// Ended reports whether an error from Next is the end of the rows. One that only
// wraps io.EOF, as that of a lost connection may, is a failure.
func Ended(err error) bool { return err == io.EOF } //nolint:errorlint // see above

// Ranker is a Reader of a live source whose order may leave rows tied.
type Ranker interface {
	// Rank returns the place in that order of what Next last returned. Tied rows have the same.
	Rank() int64
}

// RankOf returns the rank of what an ordered reader's Next last returned. Unless it is a Ranker, that is its line.
func RankOf(r Reader) int64 {
	if ranker, ok := r.(Ranker); ok {
		return ranker.Rank()
	}
	return r.Line()
}

// Info describes an open source.
type Info struct {
	// Name identifies the source in messages. It holds no password.
	Name    string
	Columns []row.Column
	// Format says how the values of untyped columns are spelt. The caller fills
	// in Zone.
	Format row.Format
	// Formats overrides Format, by name, for columns that come from elsewhere, as a lookup's do.
	Formats map[string]*row.Format
	// Selection is the query and filter, if any. A watermark holds only for the same one.
	Selection string
	// Live marks a table or query, which shows today's state, not a dated one.
	Live bool
	// Computed means that the rows have passed through expressions, lookups or a filter of package derive.
	Computed bool
	// Filtered means that package derive may give no row, or several, for one of the source's.
	Filtered bool
	// Ordered means that the order of the rows is meant, as in a file.
	Ordered bool
	// Cursor is set if Request.Tracking asked for one, and the source has one.
	// A reader that wraps another passes it on only if it sets Basis too.
	Cursor Cursor
	// Log is set for a captured source. A reader that wraps another passes it on.
	Log Log
	// Basis is set for rows that are Computed. It may take as long as reading the lookups does.
	Basis func() Basis
	// Printed vouches that the values of typed columns are valid and spelt as
	// PostgreSQL prints them, so that they need no second check.
	Printed bool
	// Unique lists the sets of columns in which no two rows can agree, with NULL
	// agreeing with NULL.
	Unique [][]string
	// Rows estimates how many rows there are. 0 means unknown.
	Rows int64
}

// BadRow is the error for one row that cannot be read.
type BadRow struct {
	// Row has one value per column, NULL where a cell is absent or unreadable.
	// If Shifted, the values may stand under the wrong columns.
	Row     row.Row
	Shifted bool
	// Column names the column at fault, if it is one column.
	Column string
	// Reason says what was found and what to try. It quotes no cell of another
	// column than Column, and does not repeat the source's name or the line.
	Reason string
}

func (e *BadRow) Error() string { return e.Reason }
