package pg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// connectionsPerLoad is what a load cannot do without: one connection for its
	// transaction, one for a source in the same database, and one to read types.
	connectionsPerLoad = 3
	// poolPatience ends a wait for a connection that only the waiting run could give back.
	poolPatience = time.Minute
)

// ErrPoolExhausted means that a pool had no connection to lend for a long time.
var ErrPoolExhausted = errors.New("the pool has had no free connection for a minute; raise its MaxConns")

// Pooled returns the database of a caller's pool. It admits only as many loads at
// once as the pool can serve, or they would each hold one connection and wait for a second.
func Pooled(pool *pgxpool.Pool) (*Database, error) {
	size := pool.Stat().MaxConns()
	if size < connectionsPerLoad {
		return nil, fmt.Errorf("the pool's MaxConns is %d, and a load needs %d connections; "+
			"raise it", size, connectionsPerLoad)
	}
	database := Through(func(ctx context.Context) (*pgx.Conn, func(), error) {
		ctx, cancel := context.WithTimeoutCause(ctx, poolPatience, ErrPoolExhausted)
		defer cancel()
		lent, err := pool.Acquire(ctx)
		if err != nil && ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, nil, err
		}
		return lent.Conn(), lent.Release, nil
	})
	database.loads = make(chan struct{}, size/connectionsPerLoad)
	database.spares = make(chan struct{}, size%connectionsPerLoad)
	return database, nil
}

// Spare returns the database for one transaction that a load can do without, or nil if a pool
// has no connection for it. Taking one that a load needs could leave that load waiting for itself.
func (d *Database) Spare() *Database {
	if d.loads == nil {
		return d
	}
	room := d.spares
	select {
	case room <- struct{}{}:
	case d.loads <- struct{}{}: // it takes the place of a load that is not running
		room = d.loads
	default:
		return nil
	}
	return Through(func(ctx context.Context) (*pgx.Conn, func(), error) {
		conn, release, err := d.connect(ctx)
		if err != nil {
			<-room
			return nil, nil, err
		}
		return conn, func() {
			release()
			<-room
		}, nil
	})
}
