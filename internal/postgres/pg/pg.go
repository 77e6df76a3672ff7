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

// CheckVersion refuses a server that is too old to be a target.
func CheckVersion(tx pgx.Tx) error {
	version := tx.Conn().PgConn().ParameterStatus("server_version")
	var major int
	if _, err := fmt.Sscanf(version, "%d", &major); err != nil || major < oldestServer {
		return fmt.Errorf("the target runs PostgreSQL %s, and dimload needs %d or later; upgrade the server", version, oldestServer)
	}
	return nil
}
