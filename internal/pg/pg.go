// Package pg is how dimload talks to PostgreSQL: connections whose text output
// does not depend on the server's settings, quoting, and readable errors.
package pg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

// ErrURL means that a connection URL cannot be parsed. pgx's own error may
// quote the password, so it is dropped.
var ErrURL = errors.New("not a PostgreSQL URL; write postgres://user:password@host:5432/database, with special characters in the password percent-encoded")

const oldestServer = 15

// Config parses url into settings that also work through PgBouncer's
// transaction mode.
func Config(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	// An unescaped "@" or "/" in a password moves its rest into these, which messages show.
	if err != nil || strings.Contains(config.Database, "@") || !strings.HasPrefix(config.Host, "/") && strings.Contains(config.Host, "@") {
		return nil, ErrURL
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "dimload"
	}
	// pgx reads 8 KB at a time, and a bulk read then spends its time in system calls.
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, 128<<10), w)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	return config, nil
}

// Connect opens one connection.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := Config(url)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("%w; check the URL, and that the server is running and lets this role in", err)
	}
	return conn, nil
}

// Tx is a transaction with a connection of its own.
type Tx struct{ pgx.Tx }

// fixedSettings make a value print the same on every server, and free the locks
// of a client whose machine has vanished. They are local to the transaction,
// so a pooler's other clients never see them.
const fixedSettings = `set local timezone = 'UTC'; set local datestyle = 'ISO, YMD'; set local intervalstyle = 'postgres';
	set local extra_float_digits = 1; set local bytea_output = 'hex'; set local lc_monetary = 'C';
	set local standard_conforming_strings = on; set local array_nulls = on; set local xmloption = 'content';
	set local quote_all_identifiers = off; set local idle_in_transaction_session_timeout = 0; set local jit = off;
	set local tcp_keepalives_idle = 30; set local tcp_keepalives_interval = 10; set local tcp_keepalives_count = 3`

// Begin connects and starts a READ COMMITTED transaction under fixed settings.
// A stricter level would take its snapshot before it waits for a lock.
func Begin(ctx context.Context, url string, access pgx.TxAccessMode) (Tx, error) {
	conn, err := Connect(ctx, url)
	if err != nil {
		return Tx{}, err
	}
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{
		BeginQuery: "begin isolation level read committed " + string(access) + "; " + fixedSettings,
	})
	if err != nil {
		_ = conn.Close(ctx)
		return Tx{}, fmt.Errorf("begin a transaction: %w", err)
	}
	return Tx{tx}, nil
}

// CheckVersion refuses a server that is too old to be a target.
func CheckVersion(tx pgx.Tx) error {
	version := tx.Conn().PgConn().ParameterStatus("server_version")
	var major int
	if _, err := fmt.Sscanf(version, "%d", &major); err != nil || major < oldestServer {
		return fmt.Errorf("the target runs PostgreSQL %s, and dimload needs %d or later; upgrade the server", version, oldestServer)
	}
	return nil
}

// Close ends the connection, which rolls back whatever was not committed.
func (tx Tx) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if !tx.Conn().PgConn().IsBusy() {
		// Waiting for the rollback frees the locks before the caller goes on.
		_ = tx.Rollback(ctx)
	}
	_ = tx.Conn().Close(ctx)
}
