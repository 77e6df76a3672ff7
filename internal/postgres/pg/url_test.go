package pg_test

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestURLsThatWouldShowAPasswordAreRefused(t *testing.T) {
	for _, url := range []string{
		"postgres://ann:hunter/2x@localhost/db", "postgres://ann:12/hunter@localhost/db", "postgres://ann:hun ter@localhost:port/db",
		"postgres://ann:?/=hunter@localhost/db",
	} {
		if _, err := pg.Config(url); !errors.Is(err, pg.ErrURL) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestLibpqsOptionsAreAccepted(t *testing.T) {
	conn, err := pg.Connect(t.Context(), pgtest.With(pgtest.URL(t), "keepalives=1&keepalives_idle=30&keepalives_interval=5"+
		"&keepalives_count=2&gssencmode=disable&sslcompression=0&fallback_application_name=nightly"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if name := conn.PgConn().ParameterStatus("application_name"); name != "nightly" {
		t.Errorf("the application is %q", name)
	}

	config, err := pg.Config("postgres://db.invalid/hr?hostaddr=127.0.0.1&sslmode=require&ssl_min_protocol_version=TLSv1.3")
	if err != nil {
		t.Fatal(err)
	}
	addresses, _ := config.LookupFunc(t.Context(), config.Host)
	if !slices.Equal(addresses, []string{"127.0.0.1"}) || config.TLSConfig.MinVersion != tls.VersionTLS13 {
		t.Errorf("got %q and TLS %x", addresses, config.TLSConfig.MinVersion)
	}
}

func TestAWrongOptionIsNamedFirst(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "root.crt")
	for options, want := range map[string]string{
		"sslmode=verify-full&sslrootcert=" + missing: "open " + missing,
		"gssencmode=require":                         "dimload cannot do what the connection's option gssencmode",
		"sslcrl=revoked.crl":                         "dimload cannot do what the connection's option sslcrl",
		"keepalives_idle=soon":                       "the connection's option keepalives_idle",
	} {
		_, err := pg.Config("postgres://ann:hunter@localhost/db?" + options)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestAWrongPasswordAndAStandbyAreNamedFirst(t *testing.T) {
	server, err := localpg.Temp(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	pgtest.Exec(t, server.URL(), "create role ann login password 'right'")
	data := filepath.Join(server.Dir(), "data")
	err = errors.Join(
		server.Crash(t.Context()),
		os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte("local all ann scram-sha-256\nlocal all all trust\n"), 0o600),
		os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600),
		os.Chmod(filepath.Join(data, "standby.signal"), 0o666), // the server may run as another user
		server.Restart(t.Context()),
	)
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		strings.Replace(server.URL(), "postgres@", "ann:hunter@", 1): "the password of the role ann is wrong",
		server.URL(): "the target is a standby",
	} {
		_, err := pg.At(url).Begin(t.Context(), pgx.ReadWrite)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter") || pg.Retryable(err) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
