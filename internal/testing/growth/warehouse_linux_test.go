package growth

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

// warehouse is a server of its own, whose planner and memory have the default settings.
type warehouse struct {
	shape
	b       *testing.B
	server  *localpg.Server
	program string
	// dir has the config, and target is the URL that commands use.
	dir, target string
	keys        int
	// pid is the server's, which has idleChildren processes under it while nobody is connected.
	pid          string
	idleChildren int
	// logged is how much of the server's log has been printed.
	logged int
}

func newWarehouse(b *testing.B, program string, s shape, versions int) *warehouse {
	var settings []string
	if *explain > 0 {
		settings = []string{
			"log_min_messages=log", "session_preload_libraries=auto_explain",
			fmt.Sprint("auto_explain.log_min_duration=", explain.Milliseconds()),
		}
	}
	server := pgtest.Private(b, settings...)
	w := &warehouse{
		shape: s, b: b, server: server, program: program,
		dir: b.TempDir(), target: server.URL(), keys: versions / s.depth,
	}
	w.pid = w.read(filepath.Join(server.Dir(), "data", "postmaster.pid"))[0]
	_, err := fmt.Sscan(w.sql("select count(*) from pg_stat_activity where backend_type <> 'client backend'")[0], &w.idleChildren)
	w.must(err)
	w.write("dimload.yaml", config)
	w.write("few.csv", "id,name,amount,noise,label\n170,Ada,1,1,x\n180,Bo,1,1,x\n")
	w.sql(seedSQL)
	w.dimload("load --at 2024-01-01")
	w.sql("analyze")
	if s.stale {
		// A role that owns no table cannot analyze one.
		w.sql(`create role loader login; grant usage on schema dimload to loader;
			grant select, insert, update, delete on all tables in schema public, dimload to loader;
			grant usage, update on all sequences in schema public, dimload to loader`)
		w.target = pgtest.With(w.target, "user=loader")
	}
	return w
}

func (w *warehouse) must(err error) {
	w.b.Helper()
	if err != nil {
		w.b.Fatal(err)
	}
}

func (w *warehouse) write(name, text string) {
	w.must(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func (w *warehouse) sql(sql string) []string {
	w.b.Helper()
	return pgtest.Query(w.b, w.server.URL(), sql)
}

func (w *warehouse) dimload(arguments string) *os.ProcessState {
	w.b.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(w.b.Context(), w.program, strings.Fields(arguments)...)
	command.Dir, command.Stderr = w.dir, &stderr
	command.Env = append(os.Environ(), "DIMLOAD_TARGET="+w.target)
	// Linux counts a child's peak memory from its parent's, so that is set back first.
	debug.FreeOSMemory()
	w.must(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	if err := command.Run(); err != nil {
		w.b.Fatalf("%s: %v: %s", arguments, err, &stderr)
	}
	return command.ProcessState
}

// cost is what a command took. Unlike the seconds, the rest hardly depends on what else the machine is doing.
type cost struct {
	took, ownCPU, serverCPU time.Duration
	// blocks counts the server's reads of tables and indexes, cached or not. peak is in bytes.
	blocks, peak int64
}

func (c cost) work() time.Duration { return c.ownCPU + c.serverCPU }

func (w *warehouse) take(s step) cost {
	fill := strings.NewReplacer(
		"KEYS", strconv.Itoa(w.keys),
		"DEPTH", strconv.Itoa(w.depth),
		"LAST", w.sql("select max(id) from dimload.runs")[0],
		"FOLDER", filepath.Join(w.server.Dir(), "log"), // the server can write there
	)
	w.sql(fill.Replace(s.before))
	if s.ignoreNoise {
		w.write("dimload.yaml", strings.Replace(config, "change: history", "change: ignore", 1))
	}
	if !w.stale {
		w.analyze()
	}
	blocks, serverCPU := w.serverTotals()
	began := time.Now()
	process := w.dimload(fill.Replace(s.command))
	c := cost{took: time.Since(began), ownCPU: process.UserTime() + process.SystemTime()}
	c.peak = int64(process.SysUsage().(*syscall.Rusage).Maxrss) << 10 //nolint:unconvert // it has 32 bits on some systems
	c.blocks, c.serverCPU = w.serverTotals()
	c.blocks -= blocks
	c.serverCPU -= serverCPU
	return c
}

// analyze does at once what autovacuum would do for the planner.
func (w *warehouse) analyze() {
	changed := w.sql("select relid::regclass from pg_stat_user_tables where n_mod_since_analyze > n_live_tup / 100")
	if len(changed) > 0 {
		w.sql("analyze " + strings.Join(changed, ", "))
	}
}

// serverTotals waits for all sessions to end, since only then are they counted.
func (w *warehouse) serverTotals() (blocks int64, cpu time.Duration) {
	const blocksSQL = "select blks_hit + blks_read from pg_stat_database where datname = 'postgres'"
	w.awaitSessions()
	_, err := fmt.Sscan(w.sql(blocksSQL)[0], &blocks)
	w.must(err)

	// The 16th and 17th fields are the ended children's user and system time, in hundredths of a second.
	var user, system int64
	_, err = fmt.Sscan(strings.Join(w.read("/proc/" + w.pid + "/stat")[15:17], " "), &user, &system)
	w.must(err)
	return blocks, time.Duration(user+system) * 10 * time.Millisecond
}

// awaitSessions waits until the server has no more processes than when it was idle.
func (w *warehouse) awaitSessions() {
	for w.children() > w.idleChildren {
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *warehouse) children() int {
	return len(w.read("/proc/" + w.pid + "/task/" + w.pid + "/children"))
}

// read returns a file's words.
func (w *warehouse) read(path string) []string {
	text, err := os.ReadFile(path)
	w.must(err)
	return strings.Fields(string(text))
}

func (w *warehouse) printPlans() {
	if *explain == 0 {
		return
	}
	log, err := os.ReadFile(filepath.Join(w.server.Dir(), "log", "server.log"))
	w.must(err)
	for line := range strings.Lines(string(log[w.logged:])) {
		// A plan quotes whole batches of keys.
		fmt.Printf("\t%.250s\n", strings.TrimSuffix(line, "\n"))
	}
	w.logged = len(log)
}
