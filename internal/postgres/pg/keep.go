package pg

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// mostKept is enough for a load and for one source in another database.
	mostKept = connectionsPerLoad + 1
	// keepFor is so short that no firewall or server drops the connection for being idle.
	keepFor = 2 * time.Second
)

// KeepConnections returns a context in which a Database from At hands a connection on from one transaction
// to the next. A small table costs less to load than a new connection, whose caches are empty, costs the server.
func KeepConnections(ctx context.Context) (_ context.Context, closeAll func()) {
	k := &Keeper{}
	return k.In(ctx), k.Close
}

type keeperKey struct{}

// Keeper has the connections that no transaction is using. The zero Keeper is ready.
type Keeper struct {
	mutex  sync.Mutex
	idle   []idleConn
	closed bool
}

type idleConn struct {
	*pgx.Conn
	url    string
	expiry *time.Timer
}

// In is KeepConnections for contexts that share their connections.
func (k *Keeper) In(ctx context.Context) context.Context {
	return context.WithValue(ctx, keeperKey{}, k)
}

// lend connects to a URL, unless the context has kept a connection to it.
func lend(ctx context.Context, url string) (conn *pgx.Conn, release func(), err error) {
	k, keeps := ctx.Value(keeperKey{}).(*Keeper)
	if !keeps {
		k = &Keeper{closed: true}
	}
	if conn, err = k.connect(ctx, url); err != nil {
		return nil, nil, err
	}
	return conn, func() { k.keep(url, conn) }, nil
}

func (k *Keeper) connect(ctx context.Context, url string) (*pgx.Conn, error) {
	if conn := k.take(func(c idleConn) bool { return c.url == url }); conn != nil {
		if revive(ctx, conn) == nil {
			return conn, nil
		}
		disconnect(conn)
	}
	// The idle ones may count against the same limit of the server or the role.
	conn, err := Connect(ctx, url)
	if Code(err) == tooManyConnections && k.closeIdle() {
		return Connect(ctx, url)
	}
	return conn, err
}

const tooManyConnections = "53300"

// take removes the oldest idle connection that matches, if there is one.
func (k *Keeper) take(matches func(idleConn) bool) *pgx.Conn {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	i := slices.IndexFunc(k.idle, matches)
	if i < 0 {
		return nil
	}
	taken := k.idle[i]
	taken.expiry.Stop()
	k.idle = slices.Delete(k.idle, i, i+1)
	return taken.Conn
}

func (k *Keeper) keep(url string, conn *pgx.Conn) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	isReady := !conn.IsClosed() && !conn.PgConn().IsBusy() && conn.PgConn().TxStatus() == 'I'
	if !isReady || k.closed || len(k.idle) == mostKept {
		disconnect(conn)
		return
	}
	expire := func() {
		if k.take(func(c idleConn) bool { return c.Conn == conn }) != nil {
			disconnect(conn)
		}
	}
	k.idle = append(k.idle, idleConn{Conn: conn, url: url, expiry: time.AfterFunc(keepFor, expire)})
}

// closeIdle reports whether there were any.
func (k *Keeper) closeIdle() bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	idle := k.idle
	k.idle = nil
	for _, c := range idle {
		c.expiry.Stop()
		disconnect(c.Conn)
	}
	return len(idle) > 0
}

// Close closes the connections, and keeps no more.
func (k *Keeper) Close() {
	k.mutex.Lock()
	k.closed = true
	k.mutex.Unlock()
	k.closeIdle()
}
