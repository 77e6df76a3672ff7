package pg

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Reusable begins a query whose text and result never change, and that takes longer to plan than to run.
// A caller's connection that keeps prepared statements may keep it, and so does one that is kept for many loads.
// It is then parsed under the role's own settings, so it must have no literal with a backslash or a time.
const Reusable = "/* reusable */ "

// prepareAfter is how often a connection is lent again before preparing its queries is worth the round trips.
const prepareAfter = 8

// usage is what a kept connection has in its CustomData, under usageKey.
type usage struct {
	lent int
	// queries are the Reusable ones that it has run.
	queries []string
}

const usageKey = "dimload usage"

func noteQuery(conn *pgx.Conn, sql string) {
	used, isKept := conn.PgConn().CustomData()[usageKey].(*usage)
	if isKept && used.lent < prepareAfter && strings.HasPrefix(sql, Reusable) && !slices.Contains(used.queries, sql) {
		used.queries = append(used.queries, sql)
	}
}

// revive checks a kept connection that is lent again. Once that has happened often, it prepares
// the connection's Reusable queries, which pgx then finds by their text.
func revive(ctx context.Context, conn *pgx.Conn) error {
	used, isKept := conn.PgConn().CustomData()[usageKey].(*usage)
	if !isKept {
		used = new(usage)
		conn.PgConn().CustomData()[usageKey] = used
	}
	used.lent++
	if used.lent != prepareAfter {
		return conn.Ping(ctx)
	}
	// A pooler makes up the process ID that it announces, and may give each transaction another session.
	var pid uint32
	if err := conn.QueryRow(ctx, "select pg_backend_pid()").Scan(&pid); err != nil || pid != conn.PgConn().PID() {
		return err
	}
	for _, sql := range used.queries {
		if _, err := conn.Prepare(ctx, sql, sql); err != nil {
			return err
		}
	}
	return nil
}
