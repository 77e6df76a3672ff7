package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Connector lends a connection, which release gives back.
type Connector = func(ctx context.Context) (conn *pgx.Conn, release func(), err error)

// Database is a way to reach one PostgreSQL database. It is safe for concurrent use.
type Database struct {
	url     string
	connect Connector
	// loads has one element for each load under way. It is nil if any number may run.
	loads chan struct{}
	// spares has one element for each connection that is lent beyond what the loads need. It is nil with loads.
	spares chan struct{}
}

// At returns the database at a URL, to which each transaction makes its own connection,
// unless its context is from KeepConnections.
func At(url string) *Database {
	database := Through(func(ctx context.Context) (*pgx.Conn, func(), error) { return lend(ctx, url) })
	database.url = url
	return database
}

// Dialed returns the database that dial connects to. Each connection is closed after its transaction.
func Dialed(dial func(context.Context) (*pgx.Conn, error)) *Database {
	return Through(func(ctx context.Context) (*pgx.Conn, func(), error) {
		conn, err := dial(ctx)
		if err != nil {
			return nil, nil, err
		}
		return conn, func() { disconnect(conn) }, nil
	})
}

// Through returns the database whose connections connect lends.
func Through(connect Connector) *Database { return &Database{connect: connect} }

// Reach returns a source's database: the one at its own URL, else the target by its connector or its URL.
// It is nil if none of them is set.
func Reach(url, target string, connect Connector) *Database {
	switch {
	case url == "" && connect != nil:
		return Through(connect)
	case url == "" && target == "":
		return nil
	}
	return At(cmp.Or(url, target))
}

// URL returns the URL given to At, password included, or "".
func (d *Database) URL() string { return d.url }

// Connect lends a connection. It is a Connector.
func (d *Database) Connect(ctx context.Context) (*pgx.Conn, func(), error) { return d.connect(ctx) }

// Admit waits until the database has room for another load. The load calls leave when it ends.
func (d *Database) Admit(ctx context.Context) (leave func(), err error) {
	if d.loads == nil {
		return func() {}, nil
	}
	select {
	case d.loads <- struct{}{}:
		return func() { <-d.loads }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

var errStandby = errors.New("the target is a standby, which cannot be written to; " +
	"name the primary, or list all hosts with target_session_attrs=primary")

// Begin starts a READ COMMITTED transaction under fixed settings. A stricter
// level would take its snapshot before it waits for a lock. Any setup goes in the same round trip.
//
// The server ends the transaction if the caller's machine vanishes. It cannot tell that from a caller
// that stops in the middle of a large result, so whatever takes the rows must never wait.
func (d *Database) Begin(ctx context.Context, access pgx.TxAccessMode, setup ...string) (Tx, error) {
	return d.begin(ctx, access, false, setup)
}

// BeginBeside starts a read-only transaction on tables that the caller has locked in another. It fails unless it
// can do so at once: waiting behind DDL that waits for the caller would be a deadlock that the server cannot see.
func (d *Database) BeginBeside(ctx context.Context, tables []string, setup ...string) (Tx, error) {
	// A pooler that has no connection to spare keeps its client waiting.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := "lock table " + strings.Join(tables, ", ") + " in access share mode nowait"
	return d.Begin(ctx, pgx.ReadOnly, append(setup, lock)...)
}

// BeginStream starts a read-only transaction whose caller may pause between two rows for any time.
// It can outlive a vanished machine by many minutes, so it must take no lock that a load waits for.
// It has run no query yet, so it can still be given a snapshot.
func (d *Database) BeginStream(ctx context.Context, setup ...string) (Tx, error) {
	return d.begin(ctx, pgx.ReadOnly, true, setup)
}

func (d *Database) begin(ctx context.Context, access pgx.TxAccessMode, streams bool, setup []string) (Tx, error) {
	conn, release, err := d.connect(ctx)
	if err != nil {
		return Tx{}, err
	}
	if access == pgx.ReadWrite && conn.PgConn().ParameterStatus("in_hot_standby") == "on" {
		release()
		return Tx{}, errStandby
	}
	statements := append([]string{beginSQL(conn, access, streams)}, setup...)
	if !streams {
		statements = append(statements, WatchClientSQL(conn))
	}
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: strings.Join(statements, "; ")})
	if err != nil {
		release()
		return Tx{}, fmt.Errorf("begin a transaction: %w", err)
	}
	return newTx(tx, release), nil
}

func beginSQL(conn *pgx.Conn, access pgx.TxAccessMode, streams bool) string {
	return "begin isolation level read committed " + string(access) + fixedSettings(conn, streams)
}

const closeTimeout = 5 * time.Second

func disconnect(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the server rolls back whatever is left
}
