package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"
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
	image := os.Getenv("DIMLOAD_TEST_IMAGE")
	switch {
	case os.Getenv("DIMLOAD_PG_BIN") != "" || needsPrograms:
		// Whoever names a folder of programs wants those tested, not an image.
	case image != "":
		// No other server may pass for the one that was asked for.
		if !engineAnswers(ctx) {
			return "", fmt.Errorf("DIMLOAD_TEST_IMAGE is %s, and no Docker engine answers", image)
		}
		return startContainer(ctx, image)
	case engineAnswers(ctx):
		url, err := startContainer(ctx, defaultImage)
		if err == nil {
			return url, nil
		}
		reason := strings.Join(strings.Fields(err.Error()), " ")
		fmt.Fprintln(os.Stderr, "pgtest: using a private server instead:", reason)
	}
	server, err := localpg.Temp(ctx, settings...)
	if err != nil {
		return "", err
	}
	stopServer = server.Close
	return server.URL(), nil
})

var needsPrograms bool

// NeedPrograms rules out a container, for a package whose tests run pg_dump, which refuses
// a server newer than itself. Call it from TestMain.
func NeedPrograms() { needsPrograms = true }

// Programs returns the folder of PostgreSQL's programs, which it downloads if need be. It is
// the DIMLOAD_PG_BIN for a command that runs in an environment of its own.
var Programs = sync.OnceValues(func() (string, error) { return localpg.Programs(context.Background()) })

func engineAnswers(ctx context.Context) (answers bool) {
	log.SetDefault(log.NewNoopLogger()) // its errors say enough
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

func startContainer(ctx context.Context, image string) (string, error) {
	var args []string
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	container, err := postgres.Run(ctx, image,
		postgres.WithPassword(rand.Text()), testcontainers.WithCmdArgs(args...), postgres.BasicWaitStrategies())
	if err != nil {
		err = errors.Join(err, testcontainers.TerminateContainer(container))
		return "", fmt.Errorf("start a container of %s: %w", image, err)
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
