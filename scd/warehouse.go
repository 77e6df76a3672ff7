package scd

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// Warehouse is a PostgreSQL database that holds dimensions. It keeps no connection
// between runs, so it needs no Close, and it is safe for concurrent use.
type Warehouse pg.Database

func (w *Warehouse) database() *pg.Database { return (*pg.Database)(w) }

// Open checks a connection URL, without connecting.
func Open(url string) (*Warehouse, error) {
	if url == "" {
		return nil, errors.New("the target's URL is empty")
	}
	if _, err := pg.Config(url); err != nil {
		return nil, err
	}
	return (*Warehouse)(pg.At(url)), nil
}

// OpenPool returns a Warehouse that borrows its connections from a program's
// pool, and leaves no setting or lock on them. A load may hold three at once, so
// the pool must allow that many. Loads that it has no room for wait their turn.
func OpenPool(pool *pgxpool.Pool) (*Warehouse, error) {
	database, err := pg.Pooled(pool)
	return (*Warehouse)(database), err
}

// OpenFunc returns a Warehouse that calls connect for each connection that it
// needs, and closes it afterwards. It suits credentials that rotate, and tunnels.
func OpenFunc(connect func(context.Context) (*pgx.Conn, error)) *Warehouse {
	return (*Warehouse)(pg.Dialed(connect))
}

// URL returns the URL given to Open, password included. It is empty after OpenPool or OpenFunc.
func (w *Warehouse) URL() string { return w.database().URL() }

// Retryable reports whether a failed run may succeed later with nothing
// changed: after a lost connection, a restart, a deadlock or a long-held lock.
func Retryable(err error) bool { return pg.Retryable(err) }

// DefaultMemory is the default of Options.Memory: half of the container's
// memory, or else of the machine's.
func DefaultMemory() int64 { return run.DefaultMemory() }
