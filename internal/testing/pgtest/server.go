package pgtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/postgres"

	"github.com/dimload/dimload/internal/postgres/localpg"
)

const defaultImage = "postgres:17"

// settings trade durability for speed, and leave room for parallel tests.
var settings = []string{
	"fsync=off", "synchronous_commit=off", "full_page_writes=off", "max_connections=300",
	"wal_level=logical", "max_slot_wal_keep_size=4GB",
}

var stopServer = func() error { return nil }

// serverURL starts the one server of this test binary.
var serverURL = sync.OnceValues(func() (string, error) {
	if url := os.Getenv("DIMLOAD_TEST_URL"); url != "" {
		return url, nil
	}
	ctx := context.Background()
	// Whoever names a folder of programs wants those tested, not an image.
	if os.Getenv("DIMLOAD_PG_BIN") == "" && engineAnswers(ctx) {
		return startContainer(ctx)
	}
	server, err := localpg.Temp(ctx, settings...)
	if err != nil {
		return "", err
	}
	stopServer = server.Close
	return server.URL(), nil
})

func engineAnswers(ctx context.Context) (answers bool) {
	// testcontainers panics where it finds no engine's socket at all.
	defer func() { _ = recover() }()
	provider, err := testcontainers.ProviderDefault.GetProvider()
	if err != nil {
		return false
	}
	defer provider.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return provider.Health(ctx) == nil
}

func startContainer(ctx context.Context) (string, error) {
	var args []string
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	container, err := postgres.Run(ctx, cmp.Or(os.Getenv("DIMLOAD_TEST_IMAGE"), defaultImage),
		postgres.WithPassword(rand.Text()), testcontainers.WithCmdArgs(args...), postgres.BasicWaitStrategies())
	if err != nil {
		return "", errors.Join(err, testcontainers.TerminateContainer(container))
	}
	stopServer = func() error { return testcontainers.TerminateContainer(container) }
	return container.ConnectionString(ctx, "sslmode=disable")
}

// Private starts a server for one test alone, which may stop it, or count on no other transaction being open there.
func Private(t testing.TB, settings ...string) *localpg.Server {
	t.Helper()
	server, err := localpg.Temp(t.Context(), append([]string{"fsync=off", "autovacuum=off"}, settings...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}
