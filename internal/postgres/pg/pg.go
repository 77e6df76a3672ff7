// Package pg is how dimload talks to PostgreSQL: connections whose text output
// does not depend on the server's settings, quoting, and readable errors.
package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// oldestTarget is the first major version that can hold history. Sources may be older.
const oldestTarget = 15

// Connect opens one connection.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := Config(url)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	switch {
	case Code(err) == "28P01":
		return nil, fmt.Errorf("the password of the role %s is wrong or missing; "+
			"correct it, with special characters percent-encoded in a URL: %w", config.User, err)
	case err != nil:
		return nil, fmt.Errorf("%w; check the URL, and that the server is running and lets this role in", err)
	}
	return conn, nil
}

// Version returns the server's major version: 9 for all of 9.x.
func Version(conn *pgx.Conn) (major int) {
	_, _ = fmt.Sscanf(conn.PgConn().ParameterStatus("server_version"), "%d", &major) // it stays 0 if unreadable
	return major
}

// CheckVersion refuses a server that is too old to be a target.
func CheckVersion(tx pgx.Tx) error {
	if Version(tx.Conn()) >= oldestTarget {
		return nil
	}
	return fmt.Errorf("the target runs PostgreSQL %s, and dimload needs %d or later; upgrade the server",
		tx.Conn().PgConn().ParameterStatus("server_version"), oldestTarget)
}
