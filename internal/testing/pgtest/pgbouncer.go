//go:build pgbouncer && unix

package pgtest

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Server connections take turns and are reset after each transaction, so that
// code which relies on a session fails at once, not only under load.
const pgbouncerConfig = `[databases]
pooled = %s

[pgbouncer]
unix_socket_dir = %s
listen_port = 6432
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_reset_query_always = 1
log_connections = 0
log_disconnections = 0
`

// PgBouncer starts PgBouncer in transaction mode in front of the database at
// target, for the length of the test, and returns the URL that goes through it.
func PgBouncer(t testing.TB, target string) string {
	t.Helper()
	server := parse(t, target)
	database := fmt.Sprintf("host=%s port=%d dbname=%s user=%s", server.Host, server.Port, server.Database, server.User)
	if server.Password != "" {
		database += " password='" + strings.ReplaceAll(server.Password, "'", "''") + "'"
	}
	// t.TempDir is too long for a socket, and closed to other accounts.
	dir, err := os.MkdirTemp("/tmp", "dimload-pgbouncer-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	config := filepath.Join(dir, "pgbouncer.ini")
	err = os.WriteFile(config, fmt.Appendf(nil, pgbouncerConfig, database, dir), 0o600)

	program, lookErr := exec.LookPath("pgbouncer")
	if lookErr != nil {
		program = "/usr/sbin/pgbouncer" // Debian's, which only root has on PATH
	}
	cmd := exec.Command(program, config)
	cmd.Stderr = t.Output()
	if os.Geteuid() == 0 {
		account := accountFor(server.Host)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		err = errors.Join(err, os.Chown(config, int(account.Uid), -1), os.Chown(dir, int(account.Uid), -1))
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install pgbouncer", err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })

	pooled := "postgres://client@/pooled?" + url.Values{"host": {dir}, "port": {"6432"}}.Encode()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		_, err := execute(pooled, "select")
		if err == nil {
			return pooled
		}
		if time.Now().After(deadline) {
			t.Fatalf("PgBouncer does not answer: %v", err)
		}
	}
}

// accountFor is whom root runs PgBouncer as, since it refuses to run as root:
// the owner of the server's socket folder, or else nobody.
func accountFor(host string) *syscall.Credential {
	if info, err := os.Stat(host); err == nil && filepath.IsAbs(host) {
		owner := info.Sys().(*syscall.Stat_t)
		return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	}
	return &syscall.Credential{Uid: 65534, Gid: 65534}
}
