//go:build unix

package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/postgres"
)

// sourceTable is the table src on a server, with the dimension that reads it by transaction ids.
type sourceTable struct {
	warehouse
	server *localpg.Server
	day    int
}

const fillSource = `create table src (id int primary key, v text);
	insert into src select id, 'A' from generate_series(1, 100) id`

func newSourceTable(t *testing.T, settings ...string) *sourceTable {
	s := &sourceTable{warehouse: newWarehouse(t), server: pgtest.Private(t, settings...)}
	s.write(fillSource)
	s.reads(scd.MethodFull, 100)
	return s
}

func (s *sourceTable) write(sql string) {
	s.Helper()
	pgtest.Exec(s.T, s.server.URL(), sql)
}

// reads loads the source, and checks how it was read and that the active versions are its rows.
func (s *sourceTable) reads(method scd.Method, fetched int64) {
	s.Helper()
	s.day++
	d := scd.Dimension{Name: "dim", Key: []string{"id"}, Missing: scd.MissingClose}
	result := s.load(d, s.day, postgres.Source{URL: s.server.URL(), Table: "src"})
	if result.Method != method || result.Fetched != fetched {
		s.Fatalf("day %d: got %+v, want %d rows by %s", s.day, result.Reading, fetched, method)
	}
	s.expect("select id, v from dim where end_date = '9999-12-31' order by id",
		pgtest.Query(s.T, s.server.URL(), "table src order by id")...)
}

// passTransactions uses up so many transaction ids.
func (s *sourceTable) passTransactions(count int) {
	s.write(fmt.Sprintf(`do $$ begin for i in 1..%d loop perform pg_current_xact_id(); commit; end loop; end $$`, count))
}

// copyServer gives one server the data of another, as a backup would.
func (w warehouse) copyServer(to, from *localpg.Server, options ...string) {
	w.must(to.Stop(w.Context()))
	files, err := filepath.Glob(filepath.Join(to.Dir(), "data", "*"))
	w.must(err)
	for _, file := range files {
		w.must(os.RemoveAll(file))
	}
	args := append([]string{"--pgdata=data", "--checkpoint=fast", "--no-sync", "--dbname=" + from.URL()}, options...)
	w.must(to.Run(w.Context(), "pg_basebackup", args...))
	w.must(to.Restart(w.Context()))
}

func TestChangesAreFoundAcrossAWraparound(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	s := &sourceTable{warehouse: warehouseAt(t, server.URL()), server: server}
	// The first id of a page needs no file of commit states.
	const left = 32768
	s.write("vacuum freeze")
	s.must(server.Stop(t.Context()))
	first := fmt.Sprint(1<<32 - left)
	s.must(server.Run(t.Context(), "pg_resetwal", "-x", first, "-u", first, "data"))
	s.must(server.Restart(t.Context()))

	s.write(fillSource)
	s.reads(scd.MethodFull, 100)
	s.write("update src set v = 'before' where id = 1")
	s.passTransactions(left)
	s.write("update src set v = 'after' where id = 2; delete from src where id = 3")
	s.expect("select pg_current_xact_id()::text::bigint >> 32", "1")
	s.reads(scd.MethodChanges, 2)
	s.reads(scd.MethodChanges, 0)
	s.exec("update dim set checksum = checksum where id = 4")
	s.reads(scd.MethodFull, 99)
}

func TestAnOlderCopyOfTheSourceIsReadWhole(t *testing.T) {
	s, backup := newSourceTable(t), pgtest.Private(t)
	s.copyServer(backup, s.server)
	s.write("update src set v = 'B' where id = 1")
	s.reads(scd.MethodChanges, 1)

	s.copyServer(s.server, backup)
	s.passTransactions(100)
	s.reads(scd.MethodFull, 100)
	s.reads(scd.MethodChanges, 0)
}

func TestACommitThatACrashLostIsTakenBack(t *testing.T) {
	s := newSourceTable(t, "wal_writer_delay=10s", "wal_writer_flush_after=100MB", "bgwriter_delay=10s", "wal_level=minimal", "max_wal_senders=0")
	s.write("checkpoint")
	// Stopping the process that writes the log keeps an asynchronous commit in memory.
	walWriter := s.process("walwriter")
	s.must(walWriter.Signal(syscall.SIGSTOP))
	s.write("set synchronous_commit = off; update src set v = 'lost' where id = 1")
	s.reads(scd.MethodChanges, 1)

	// The server then recovers by itself, and keeps its start time.
	started := pgtest.Query(t, s.server.URL(), "select pg_postmaster_start_time()")
	s.must(walWriter.Kill())
	s.awaitSource(fmt.Sprintf("(select v from src where id = 1) = 'A' and pg_postmaster_start_time() = '%s'", started[0]))
	s.passTransactions(100)
	s.reads(scd.MethodFull, 100)
}

func (s *sourceTable) process(kind string) *os.Process {
	pid, err := strconv.Atoi(pgtest.Query(s.T, s.server.URL(), "select pid from pg_stat_activity where backend_type = '"+kind+"'")[0])
	s.must(err)
	process, err := os.FindProcess(pid)
	s.must(err)
	return process
}

// awaitSource waits until the source's server answers, and a condition holds there.
func (s *sourceTable) awaitSource(condition string) {
	s.Helper()
	var err error
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var conn *pgx.Conn
		if conn, err = pgx.Connect(s.Context(), s.server.URL()); err != nil {
			continue
		}
		var holds bool
		err = errors.Join(conn.QueryRow(s.Context(), "select "+condition).Scan(&holds), conn.Close(s.Context()))
		if holds {
			return
		}
	}
	s.Fatalf("%s never held: %v", condition, err)
}

func TestAStandbyIsReadByItsChangesUntilItIsPromoted(t *testing.T) {
	s := newSourceTable(t)
	primary, standby := s.server, pgtest.Private(t)
	s.copyServer(standby, primary, "--write-recovery-conf")
	s.server = standby
	s.reads(scd.MethodFull, 100)

	commit := warehouseAt(t, primary.URL()).hold("savepoint s; update src set v = 'late' where id = 1; release s")
	pgtest.Exec(t, primary.URL(), "update src set v = 'B' where id = 2")
	s.awaitSource("exists (select from src where v = 'B')")
	s.reads(scd.MethodChanges, 1)
	commit()
	s.awaitSource("exists (select from src where v = 'late')")
	s.reads(scd.MethodChanges, 2)

	s.write("select pg_promote()")
	s.write("update src set v = 'C' where id = 3")
	s.reads(scd.MethodFull, 100)
	s.reads(scd.MethodChanges, 0)
}

func TestASourceThatIsRefilledDuringTheWaitForItsLockLosesNoKey(t *testing.T) {
	for name, refill := range map[string]string{
		"truncate": "truncate src; insert into src values (1, 'B')",
		"swap":     "insert into next values (1, 'B'); alter table src rename to old; alter table next rename to src",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			d, src := scd.Dimension{Name: "dim", Key: []string{"id"}, Missing: scd.MissingClose}, postgres.Source{Table: "src"}
			w.exec("create table src (id int primary key, v text); create table next (like src); insert into src values (1, 'A')")
			w.load(d, 1, src)
			commit := w.hold(refill)
			loaded := make(chan error)
			go func() {
				_, err := w.Load(t.Context(), from(d, src), scd.Options{At: day(2)})
				loaded <- err
			}()
			w.await("exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')")
			commit()
			w.must(<-loaded)
			w.versions("dim", "v", "1 A 1-2", "1 B 2-")
		})
	}
}
