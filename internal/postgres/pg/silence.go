package pg

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/tcp"
)

// patienceKey is where a connection keeps how long each end waits for the other's machine.
const patienceKey = "dimload patience"

// applyPatience has connections give up on a server that has vanished. It follows libpq's
// keepalive options, and takes its tcp_user_timeout for the patience of both ends.
func applyPatience(config *pgx.ConnConfig, given options) error {
	numbers := map[string]int{"keepalives": 1}
	for _, name := range []string{
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
	} {
		text := given.take(name)
		if text == "" {
			continue
		}
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("the connection's option %s must be a whole number", name)
		}
		numbers[name] = int(n)
	}
	patience := cmp.Or(time.Duration(numbers["tcp_user_timeout"])*time.Millisecond, tcp.DefaultPatience)
	patience = max(patience, time.Second)

	dialer := tcp.NewDialer(config.ConnectTimeout, patience)
	probes := &dialer.KeepAlive
	probes.Enable = numbers["keepalives"] != 0
	probes.Idle = cmp.Or(time.Duration(numbers["keepalives_idle"])*time.Second, probes.Idle)
	probes.Interval = cmp.Or(time.Duration(numbers["keepalives_interval"])*time.Second, probes.Interval)
	probes.Count = cmp.Or(numbers["keepalives_count"], probes.Count)
	config.DialFunc = dialer.Dial
	config.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[patienceKey] = patience
		return nil
	}
	return nil
}

// patienceOf returns the default for a connection that a caller has made.
func patienceOf(conn *pgx.Conn) time.Duration {
	patience, _ := conn.PgConn().CustomData()[patienceKey].(time.Duration)
	return cmp.Or(patience, tcp.DefaultPatience)
}

// silenceSettings have the server end a transaction whose client's machine has vanished.
//
// Keepalives cover only the times when the server has nothing to send, and tcp_user_timeout covers
// the rest. That also cuts a live client that has stopped taking rows, so a stream turns it off.
func silenceSettings(patience time.Duration, streams bool) []setting {
	probes := tcp.NewDialer(0, patience).KeepAlive
	unanswered := patience
	if streams {
		unanswered = 0
	}
	return []setting{
		{name: "tcp_keepalives_idle", value: fmt.Sprint(int(probes.Idle.Seconds()))},
		{name: "tcp_keepalives_interval", value: fmt.Sprint(int(probes.Interval.Seconds()))},
		{name: "tcp_keepalives_count", value: fmt.Sprint(probes.Count)},
		{name: "tcp_user_timeout", value: fmt.Sprint(unanswered.Milliseconds()), since: 12},
	}
}

// WatchClientSQL returns a query that has the server look at the connection while a statement runs or waits
// for a lock. Otherwise it would find the client gone only at that statement's end. The query fixes
// the transaction's snapshot.
func WatchClientSQL(conn *pgx.Conn) string {
	// Other servers, such as those on Windows, refuse the setting.
	const hasSetting = "current_setting('server_version_num')::int >= 150000 and version() ~ 'linux|darwin|bsd'"
	interval := patienceOf(conn) / 10
	return fmt.Sprintf("select set_config('client_connection_check_interval', '%d', true) where %s",
		interval.Milliseconds(), hasSetting)
}
