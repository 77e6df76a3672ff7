package pgtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// send runs each statement in a round trip of its own, and leaves without a
// goodbye, so that the number of messages is known when it returns.
func send(ctx context.Context, url string, statements ...string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Conn().Close()
	for _, sql := range statements {
		if _, err := conn.Exec(ctx, sql).ReadAll(); err != nil {
			return err
		}
	}
	return nil
}

func connect(t *testing.T, url string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func TestProxyCutsAfterEachMessage(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	pgtest.Exec(t, db, "create table t (n int)")
	insert := func(proxy *pgtest.Proxy, n int) error {
		return send(t.Context(), proxy.URL(), "begin", fmt.Sprintf("insert into t values (%d)", n), "commit")
	}
	whole := pgtest.NewProxy(t, db)
	if err := insert(whole, 0); err != nil {
		t.Fatal(err)
	}
	total := whole.Messages()
	for n := 1; n < total; n++ {
		proxy := pgtest.NewProxy(t, db)
		proxy.CutAfter(n)
		if err := insert(proxy, n); err == nil || proxy.Cuts() != 1 {
			t.Errorf("cut after message %d of %d: error %v, %d cuts", n, total, err, proxy.Cuts())
		}
		if err := send(t.Context(), proxy.URL(), "select 1"); err != nil {
			t.Errorf("a new connection after cut %d: %v", n, err)
		}
	}
	// The last three messages are COMMIT and the two of its reply. The lock
	// waits for transactions that are still ending.
	expect(t, db, "lock table t; select n from t order by n", "0", fmt.Sprint(total-2), fmt.Sprint(total-1))
}

func TestProxyLosesTheReplyToACommit(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, db)
	bystander := connect(t, proxy.URL())
	proxy.CutCommitReply(2)
	if err := send(t.Context(), proxy.URL(), "begin", "commit; begin", "create table t (n int)", "commit"); err != nil {
		t.Fatal(err)
	}
	if err := send(t.Context(), proxy.URL(), "begin", "insert into t values (1)", "commit"); err == nil {
		t.Error("the reply to the second commit arrived")
	}
	expect(t, db, "select n from t", "1")
	if err := bystander.Ping(t.Context()); err == nil {
		t.Error("another connection outlived the cut")
	}
}

func TestProxyDelaysBothDirections(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	conn := connect(t, proxy.URL())
	proxy.SetDelay(10 * time.Millisecond)
	before, start := proxy.Messages(), time.Now()
	results, err := conn.Exec(t.Context(), "select generate_series(1, 50000)").ReadAll()
	if err != nil || len(results[0].Rows) != 50000 {
		t.Fatalf("the rows did not all arrive: %v", err)
	}
	if took := time.Since(start); took < 20*time.Millisecond {
		t.Errorf("a round trip took %v", took)
	}
	// Beside the rows: Query, RowDescription, CommandComplete and ReadyForQuery.
	if got := proxy.Messages() - before; got != 50004 {
		t.Errorf("counted %d messages", got)
	}
}

func TestProxyCutsDuringCopy(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	pgtest.Exec(t, db, "create table t (v text)")
	proxy := pgtest.NewProxy(t, db)
	conn := connect(t, proxy.URL())
	proxy.CutAfter(5)
	if _, err := conn.CopyFrom(t.Context(), strings.NewReader(strings.Repeat("some text\n", 3<<20)), "copy t from stdin"); err == nil {
		t.Error("the copy outlived the cut")
	}
	expect(t, db, "lock table t; select count(*) from t", "0")
}

func TestProxyAdmitsOnlyItsOwnURL(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(pgtest.NewProxy(t, pgtest.URL(t)).URL())
	if err != nil {
		t.Fatal(err)
	}
	address.Path = "/postgres"
	var refused *pgconn.ConnectError
	if err := send(t.Context(), address.String()); !errors.As(err, &refused) {
		t.Errorf("connecting to another database: %v", err)
	}
}
