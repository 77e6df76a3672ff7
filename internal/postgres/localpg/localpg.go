// Package localpg runs a private PostgreSQL for the demo, the tests and
// `target: local`.
//
// The server listens only on a Unix socket, in a folder that no other user can
// enter. Each Server has a keeper: a second copy of the running program, which
// starts the server, waits for its parent to close it or die, and stops it if
// nobody else uses it. So even kill -9 leaves no process behind.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Server is one user's hold on a running private PostgreSQL.
type Server struct {
	cluster cluster
	release func() error
}

// Temp starts a server whose data is deleted when it is closed. Settings are
// written name=value, as in "fsync=off". ctx bounds only the start.
func Temp(ctx context.Context, settings ...string) (*Server, error) {
	for _, setting := range settings {
		if !strings.Contains(setting, "=") {
			return nil, fmt.Errorf("server setting %q is not written name=value", setting)
		}
	}
	runAs, err := serverAccount("")
	if err != nil {
		return nil, err
	}
	bin, err := findServer(ctx, runAs, 0)
	if err != nil {
		return nil, err
	}
	c := cluster{Bin: bin, RunAs: runAs, Settings: settings, Throwaway: true}
	parent := os.TempDir()
	if !c.reaches(ctx, parent) {
		parent = shortTempDir()
	}
	if c.Home, err = makeTempDir(parent, "dimload-pg-", runAs.folderMode()); err != nil {
		return nil, fmt.Errorf("make a folder for the private server: %w; set TMPDIR to another folder", err)
	}
	return hold(ctx, c)
}

// Open starts or joins the lasting server of the config in configDir. Its data
// is never deleted, and it stops when the last of its users has left. ctx
// bounds only the start.
func Open(ctx context.Context, configDir string) (*Server, error) {
	c, err := lastingCluster(ctx, configDir)
	if err != nil {
		return nil, fmt.Errorf("target local: %w", err)
	}
	return hold(ctx, c)
}

func hold(ctx context.Context, c cluster) (*Server, error) {
	release, err := startKeeper(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("start the private PostgreSQL in %s: %w", c.Home, err)
	}
	return &Server{cluster: c, release: sync.OnceValue(release)}, nil
}

// URL connects to the database postgres as the superuser. It holds no secret,
// and stays the same across restarts.
func (s *Server) URL() string {
	return "postgres://postgres@/postgres?" + url.Values{
		"host": {s.cluster.socketDir()}, "port": {port}, "sslmode": {"disable"},
	}.Encode()
}

// Dir is the folder that holds the server's data and log.
func (s *Server) Dir() string { return s.cluster.Home }

// Close lets go of the server and, if nobody else uses it, waits until it has
// stopped. Calling it again does nothing.
func (s *Server) Close() error {
	if err := s.release(); err != nil {
		return fmt.Errorf("stop the private PostgreSQL in %s: %w", s.cluster.Home, err)
	}
	return nil
}

// Crash ends every process of the server at once, with no checkpoint, so that
// Restart has to recover from the write-ahead log. It is for fault tests.
func (s *Server) Crash(ctx context.Context) error { return s.cluster.stop(ctx, "immediate") }

// Stop shuts the server down cleanly, until Restart. It is for fault tests.
func (s *Server) Stop(ctx context.Context) error { return s.cluster.stop(ctx, "fast") }

// Run runs one of the server's programs as its account, with PGDATA set. It is for fault tests.
func (s *Server) Run(ctx context.Context, program string, args ...string) error {
	return run(s.cluster.command(ctx, program, args...))
}

// Restart starts a stopped or crashed server again, and waits until it takes connections.
func (s *Server) Restart(ctx context.Context) error { return s.cluster.start(ctx) }

// makeTempDir returns the absolute path of a new folder with exactly this mode.
func makeTempDir(parent, prefix string, mode os.FileMode) (string, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	abs, err := filepath.Abs(dir)
	return abs, errors.Join(err, os.Chmod(dir, mode))
}

// makeDir makes a folder with exactly this mode, whatever the umask. One that
// is already there stays as it is.
func makeDir(dir string, mode os.FileMode) error {
	err := os.Mkdir(dir, mode)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}
