package localpg

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// port only names the socket file: nothing listens on the network.
const port = "5432"

// cluster is a server's files and programs. It reaches the keeper as JSON.
//
// Home, its locks and its server.conf belong to the caller. The folders data
// and log in it, and the socket's folder, belong to the server's account.
type cluster struct {
	Home      string
	Bin       string
	RunAs     *account
	Settings  []string
	Throwaway bool
}

func (c cluster) dataDir() string { return filepath.Join(c.Home, "data") }

// A socket's path has at most 103 bytes on macOS, and both the server and its
// clients take a comma in it for a list.
var fitsSocket = regexp.MustCompile(`^/[\w/.-]{1,80}$`)

func (c cluster) socketDir() string {
	if fitsSocket.MatchString(c.Home) {
		return filepath.Join(c.Home, "socket")
	}
	sum := sha256.Sum256([]byte(c.Home))
	return filepath.Join(shortTempDir(), fmt.Sprintf("dimload-%x", sum[:8]))
}

func (c cluster) running() bool {
	conn, err := net.Dial("unix", filepath.Join(c.socketDir(), ".s.PGSQL."+port))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// reaches reports whether the server's account can enter dir.
func (c cluster) reaches(ctx context.Context, dir string) bool {
	if c.RunAs == nil {
		return true
	}
	cmd := c.command(ctx, "pg_ctl", "--version")
	cmd.Dir = dir
	return cmd.Run() == nil
}

// create makes the data folder under another name first, so that one by the
// right name is always whole.
func (c cluster) create(ctx context.Context) error {
	if _, err := os.Stat(c.dataDir()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	unfinished := c.dataDir() + ".new"
	if err := errors.Join(os.RemoveAll(unfinished), c.RunAs.makePrivateDir(unfinished)); err != nil {
		return err
	}
	locale := "C"
	if runtime.GOOS == "linux" {
		locale = "C.UTF-8"
	}
	args := []string{"--pgdata=data.new", "--username=postgres", "--encoding=UTF8", "--locale=" + locale, "--auth-local=trust", "--auth-host=reject"}
	if c.Throwaway {
		args = append(args, "--no-sync")
	}
	err := run(c.command(ctx, "initdb", args...))
	if err != nil && strings.Contains(err.Error(), "could not look up effective user ID") {
		return fmt.Errorf("%w; PostgreSQL needs a user with a name, so run dimload as one, "+
			"or make the target a postgres:// URL", err)
	}
	if err != nil {
		return err
	}
	return os.Rename(unfinished, c.dataDir())
}

func (c cluster) start(ctx context.Context) error {
	logFile := filepath.Join("log", "server.log")
	if err := errors.Join(c.RunAs.makePrivateDir(filepath.Join(c.Home, "log")), c.writeConfig()); err != nil {
		return err
	}
	// Keeping one start's log bounds its size. pg_ctl hands its arguments to a
	// shell, so the paths are relative: Home may hold any character.
	_ = os.Rename(filepath.Join(c.Home, logFile), filepath.Join(c.Home, logFile+".old"))
	if err := run(c.command(ctx, "pg_ctl", "start", "--silent", "--timeout=600", "--log="+logFile, "-o", "--config-file=server.conf")); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.Home, logFile))
		return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(log))
	}
	return nil
}

func (c cluster) stop(ctx context.Context, mode string) error {
	return run(c.command(ctx, "pg_ctl", "stop", "--silent", "--timeout=600", "--mode="+mode))
}

func (c cluster) writeConfig() error {
	// A failed statement's text and details hold users' values, which `erase`
	// could not reach in a log.
	settings := []string{"timezone=UTC", "log_min_messages=fatal", "log_min_error_statement=panic", "log_checkpoints=off"}
	// Capture reads the logical log, of which a forgotten slot must not keep a diskful.
	settings = append(settings, "wal_level=logical", "max_slot_wal_keep_size=4GB")
	settings = append(settings, c.Settings...)
	settings = append(settings, "listen_addresses=", "port="+port, `unix_socket_directories="`+c.socketDir()+`"`)
	escape := strings.NewReplacer(`\`, `\\`, `'`, `''`)
	text := "# Written at each start. Use ALTER SYSTEM to change a setting.\ninclude 'data/postgresql.conf'\n"
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		text += name + " = '" + escape.Replace(value) + "'\n"
	}
	path := filepath.Join(c.Home, "server.conf")
	return errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644))
}

// command runs one of the server's programs as its account. It passes on little
// of the environment, which holds the caller's secrets and PG* settings.
func (c cluster) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.Bin, program), args...)
	cmd.Dir = c.Home
	cmd.Env = []string{"LC_ALL=C", "PGDATA=" + c.dataDir()}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "COMSPEC", "TEMP"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.SysProcAttr = c.RunAs.attributes()
	// On Windows the server inherits pg_ctl's output and keeps it open.
	cmd.WaitDelay = time.Second
	return cmd
}

func run(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}
