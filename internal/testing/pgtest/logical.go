package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/dimload/dimload/internal/postgres/localpg"
)

var stopLogical = func() error { return nil }

// logicalServer starts the private server of this test binary's captures. The one at
// DIMLOAD_TEST_URL may have no logical log, and a slot that a test left there would fill its disk.
var logicalServer = sync.OnceValues(func() (string, error) {
	server, err := localpg.Temp(context.Background(), "fsync=off", "synchronous_commit=off", "autovacuum=off",
		"max_connections=300", "max_replication_slots=200", "max_wal_senders=100", "track_commit_timestamp=on")
	if err != nil {
		return "", err
	}
	stopLogical = server.Close
	return server.URL(), nil
})

// Logical returns the URL of a new, empty database whose tables can be captured. Making a slot waits
// for the whole server's writers, so a test that keeps a transaction open needs a Private server.
func Logical(t testing.TB) string {
	t.Helper()
	admin, err := logicalServer()
	if err != nil {
		t.Fatal(err)
	}
	name := "dimload_test_" + strings.ToLower(rand.Text()[:12])
	Exec(t, admin, "create database "+name)
	// This fails while a slot is still being read, and the database then goes with its server.
	t.Cleanup(func() { _, _ = execute(admin, "drop database "+name+" with (force)") })
	return strings.Replace(admin, "/postgres?", "/"+name+"?", 1)
}

func stopServers() error { return errors.Join(stopServer(), stopLogical()) }
