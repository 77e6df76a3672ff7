//go:build unix

package localpg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// TestMain doubles as a command that holds a server until it is killed.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "hold" {
		server, err := openOrTemp(context.Background(), os.Args[2])
		if err != nil {
			panic(err)
		}
		fmt.Println(server.URL())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

func openOrTemp(ctx context.Context, configDir string) (*Server, error) {
	if configDir == "" {
		return Temp(ctx, "fsync=off")
	}
	return Open(ctx, configDir)
}

func start(t *testing.T, configDir string) *Server {
	t.Helper()
	server, err := openOrTemp(t.Context(), configDir)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

// reachableDir is a t.TempDir that the server's account can pass through.
func reachableDir(t *testing.T) string {
	t.Helper()
	dir, err := makeTempDir(shortTempDir(), "localpg-test-", 0o755)
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	return dir
}

// query returns the first cell of the last statement's result.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	must(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func matches(dir, pattern string) bool {
	found, _ := filepath.Glob(filepath.Join(dir, pattern))
	return len(found) > 0
}

// stopped goes by the file that a server removes as it exits.
func stopped(dir string) bool { return !exists(filepath.Join(dir, "data", "postmaster.pid")) }

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// startHolder runs a process that holds a server. kill is kill -9 of its whole group.
func startHolder(t *testing.T, configDir string, env ...string) (output *bufio.Reader, kill func()) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, "hold", configDir)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), env...), t.Output(), detached()
	_, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	must(t, errors.Join(inErr, outErr, cmd.Start()))
	kill = sync.OnceFunc(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	t.Cleanup(kill)
	return bufio.NewReader(stdout), kill
}

func TestTempIsPrivateAndLeavesNothing(t *testing.T) {
	t.Parallel()
	server, err := Temp(t.Context(), "work_mem=7MB", `cluster_name=it's \ mine`, "listen_addresses=localhost")
	must(t, err)
	defer server.Close()
	for setting, want := range map[string]string{"work_mem": "7MB", "cluster_name": `it's \ mine`, "listen_addresses": "", "server_encoding": "UTF8"} {
		if got := query(t, server.URL(), "show "+setting); got != want {
			t.Errorf("%s is %q, want %q", setting, got, want)
		}
	}
	for _, dir := range []string{server.cluster.socketDir(), server.cluster.dataDir(), filepath.Join(server.Dir(), "log")} {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s is open to others: %v, %v", dir, info, err)
		}
	}
	conn, err := pgx.Connect(t.Context(), server.URL())
	must(t, err)
	defer conn.Close(t.Context())

	must(t, server.Close())
	if conn.Ping(t.Context()) == nil || exists(server.Dir()) || exists(server.cluster.socketDir()) {
		t.Error("the server or its files outlived Close")
	}
}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	dir := reachableDir(t)
	t.Setenv("TMPDIR", dir)
	_, err := Temp(t.Context(), "work_mme=7MB")
	wantError(t, err, "work_mme")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestCrashKeepsOnlyWhatWasCommitted(t *testing.T) {
	t.Parallel()
	server := start(t, "")
	query(t, server.URL(), "create table kept as select 1; create unlogged table lost as select 1")
	must(t, server.Crash(t.Context()))
	if server.cluster.running() {
		t.Error("the server runs after its crash")
	}
	must(t, server.Restart(t.Context()))
	// Only crash recovery empties an unlogged table.
	if got := query(t, server.URL(), "select array[(select count(*) from kept), (select count(*) from lost)]"); got != "{1,0}" {
		t.Errorf("rows kept and lost: %s", got)
	}
}

func TestOpenIsSharedAndKeepsItsData(t *testing.T) {
	t.Parallel()
	// Too long for a socket, and special to shells, lists and URLs.
	dir := filepath.Join(reachableDir(t), `it's "$HOME", 100% é `+strings.Repeat("long", 30))
	must(t, makeDir(dir, 0o755))
	servers, errs := make([]*Server, 4), make([]error, 4)
	var opening sync.WaitGroup
	for i := range servers {
		opening.Go(func() {
			if servers[i], errs[i] = Open(t.Context(), dir); errs[i] == nil {
				t.Cleanup(func() { _ = servers[i].Close() })
			}
		})
	}
	opening.Wait()
	must(t, errors.Join(errs...))
	home := servers[0].Dir()
	if want := filepath.Join(dir, ".dimload", "postgres"); home != want {
		t.Errorf("the data is in %s, want %s", home, want)
	}
	query(t, servers[0].URL(), "create table t (n int)")
	for _, server := range servers {
		query(t, server.URL(), "insert into t values (1)")
		must(t, server.Close())
	}
	if !stopped(home) || exists(servers[0].cluster.socketDir()) {
		t.Error("the server outlived its last user")
	}

	again := start(t, dir)
	must(t, again.Crash(t.Context()))
	start(t, dir)
	if got := query(t, again.URL(), "select count(*) from t"); got != "4" {
		t.Errorf("%s rows are left of 4", got)
	}
}

func TestKilledUserLeavesNoServer(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	home := filepath.Join(dir, ".dimload", "postgres")
	output, kill := startHolder(t, dir)
	_, err := output.ReadString('\n')
	must(t, err)
	other := start(t, dir)
	kill()
	query(t, other.URL(), "create table t ()")
	must(t, other.Close())
	eventually(t, "the server has stopped", func() bool { return stopped(home) })

	output, kill = startHolder(t, dir)
	var url string
	_, err = fmt.Fscan(output, &url)
	must(t, err)
	query(t, url, "table t")
	kill()
	eventually(t, "the server has stopped", func() bool { return stopped(home) && !exists(filepath.Join(home, "socket")) })
}

func TestKillDuringTheStartLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	_, kill := startHolder(t, "", "TMPDIR="+dir)
	eventually(t, "initdb runs", func() bool { return matches(dir, "*/data*") })
	kill()
	eventually(t, "the folder is gone", func() bool { return !matches(dir, "*") })
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	dir := reachableDir(t)
	t.Setenv("TMPDIR", dir)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var starting sync.WaitGroup
	starting.Go(func() {
		server, err := Temp(ctx)
		if err == nil { // the start may win the race
			<-ctx.Done()
			err = server.Close()
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	eventually(t, "initdb runs", func() bool { return matches(dir, "*/data*") })
	cancel()
	starting.Wait()
	eventually(t, "the folder is gone", func() bool { return !matches(dir, "*") })
}

func TestDataInAClosedFolderFollowsItsConfig(t *testing.T) {
	state, parent := reachableDir(t), reachableDir(t)
	programs, err := Programs(t.Context())
	must(t, err)
	t.Setenv(binSetting, programs) // or the new state folder would get a download of its own
	t.Setenv("DIMLOAD_STATE_DIR", state)
	dir := filepath.Join(parent, "closed")
	must(t, os.Mkdir(dir, 0o700))
	server := start(t, dir)
	if inState := filepath.Dir(server.Dir()) == state; inState != (os.Geteuid() == 0) {
		t.Errorf("the data of user %d is in %s", os.Geteuid(), server.Dir())
	}
	query(t, server.URL(), "create table t as select 'kept'")
	must(t, server.Close())

	must(t, os.Rename(dir, dir+"-moved"))
	if got := query(t, start(t, dir+"-moved").URL(), "table t"); got != "kept" {
		t.Errorf("after the move: %q", got)
	}
}

func TestLostDataIsNotReplacedInSilence(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	must(t, makeDir(filepath.Join(dir, ".dimload"), 0o711))
	must(t, os.Symlink(filepath.Join(dir, "gone"), filepath.Join(dir, ".dimload", "postgres")))
	_, err := Open(t.Context(), dir)
	wantError(t, err, "not there", "gone")
}

func TestPlantedSocketFolderIsRefused(t *testing.T) {
	t.Parallel()
	runAs, err := serverAccount("")
	must(t, err)
	dir := reachableDir(t)
	open, link, private := filepath.Join(dir, "open"), filepath.Join(dir, "link"), filepath.Join(dir, "private")
	must(t, errors.Join(makeDir(open, 0o777), runAs.makePrivateDir(private), os.Symlink(private, link)))
	wantError(t, runAs.makePrivateDir(open), "not a private folder")
	wantError(t, runAs.makePrivateDir(link), "not a private folder")
}

func TestJoiningTrustsNoSocketInAnOpenFolder(t *testing.T) {
	t.Parallel()
	server := start(t, "")
	must(t, os.Chmod(server.cluster.socketDir(), 0o755))
	joiner := server.cluster
	joiner.Throwaway = false
	_, err := hold(t.Context(), joiner)
	wantError(t, err, "not a private folder")
}

func TestAnotherFolderCanBeNamedForTheData(t *testing.T) {
	configDir, named := reachableDir(t), reachableDir(t)
	t.Setenv(dataSetting, named)
	start(t, configDir)
	if !matches(named, "postgres/data") || matches(named, ".gitignore") || matches(configDir, "*") {
		t.Errorf("the data is not alone in %s, or something is beside the config", named)
	}
}
