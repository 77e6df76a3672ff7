// Package pgtest gives tests databases on a real PostgreSQL. They never skip
// for want of one: the server is DIMLOAD_TEST_URL if that is set, else a
// container if an engine can start one, else a private server.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Main runs a package's tests, then drops their databases and stops the server.
// Call it from TestMain. The server starts when the first test asks for it.
func Main(m *testing.M) { os.Exit(Wrap(m).Run()) }

// Suite is a *testing.M whose Run cleans up as Main does.
type Suite struct{ m *testing.M }

// Wrap is for a TestMain that hands m on: testscript.Main(pgtest.Wrap(m), commands).
func Wrap(m *testing.M) Suite { return Suite{m} }

// Run runs the tests and returns the exit status.
func (s Suite) Run() int {
	status := s.m.Run()
	if err := stopServers(); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return max(status, 1)
	}
	return status
}

// URL returns the URL of a new, empty database, which is dropped after the test.
func URL(t testing.TB) string {
	t.Helper()
	address, drop, err := create()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Error(err)
		}
	})
	return address
}

// New is URL for Examples and scripts, which have no testing.T. It panics on failure.
func New() (url string, drop func()) {
	url, dropOrFail, err := create()
	if err != nil {
		panic(err)
	}
	return url, func() {
		if err := dropOrFail(); err != nil {
			panic(err)
		}
	}
}

func create() (address string, drop func() error, err error) {
	admin, err := serverURL()
	if err != nil {
		return "", nil, fmt.Errorf("no PostgreSQL for the tests: %w", err)
	}
	u, err := url.Parse(admin)
	if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		return "", nil, errors.New("DIMLOAD_TEST_URL is not a postgres:// URL")
	}
	name := "dimload_test_" + strings.ToLower(rand.Text()[:12])
	if _, err := execute(admin, "create database "+name+" template template0 encoding 'UTF8'"); err != nil {
		return "", nil, fmt.Errorf("create a test database: %w", err)
	}
	// A dbname parameter would win over the path, and send tests to the user's own database.
	query := u.Query()
	query.Del("dbname")
	query.Del("database")
	u.Path, u.RawQuery = "/"+name, strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String(), func() error {
		_, err := execute(admin, "drop database "+name+" with (force)")
		// A server before version 13, which can only be a source, has no such option.
		if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == "42601" {
			_, err = execute(admin, "drop database "+name)
		}
		return err
	}, nil
}

// Exec runs one or more statements.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	Query(t, url, sql)
}

// Query returns the rows of the last statement in sql, as PostgreSQL prints them
// in UTC, with cells joined by "|" and NULL as "~". No rows is nil.
func Query(t testing.TB, url, sql string) []string {
	t.Helper()
	results, err := execute(url, sql)
	if err != nil {
		t.Fatalf("%v\nin: %s", err, sql)
	}
	if len(results) == 0 {
		return nil
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "~"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

// execute shares no code with the product, so that tests judge it independently.
func execute(url, sql string) ([]*pgconn.Result, error) {
	ctx := context.Background()
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, errors.New("not a PostgreSQL URL") // pgconn's error may hold the password
	}
	config.RuntimeParams["timezone"] = "UTC"
	config.RuntimeParams["datestyle"] = "ISO, YMD"
	config.RuntimeParams["client_encoding"] = "UTF8"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).ReadAll()
}

func parse(t testing.TB, url string) *pgconn.Config {
	t.Helper()
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal("not a PostgreSQL URL")
	}
	return config
}

func userOf(config *pgconn.Config) *url.Userinfo {
	if config.Password == "" {
		return url.User(config.User)
	}
	return url.UserPassword(config.User, config.Password)
}
