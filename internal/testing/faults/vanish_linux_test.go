package faults

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// patience stands in for the default, which would make the tests slow.
const patience = 2 * time.Second

// impatient reaches a database with the short patience.
func impatient(t *testing.T, url string) *scd.Warehouse {
	return warehouseAt(t, pgtest.With(url, fmt.Sprint("tcp_user_timeout=", patience.Milliseconds()))).Warehouse
}

// allAtOnce gives each test a database on one server on TCP. They mostly wait, so none waits for a core.
func allAtOnce(t *testing.T, tests map[string]func(warehouse), settings ...string) {
	t.Parallel()
	server := pgtest.PrivateOnTCP(t, settings...)
	var running sync.WaitGroup
	for name, test := range tests {
		database := strings.NewReplacer(" ", "_", ",", "").Replace(name)
		pgtest.Exec(t, server, "create database "+database)
		url := strings.Replace(server, "/postgres?", "/"+database+"?", 1)
		running.Go(func() { t.Run(name, func(t *testing.T) { test(warehouseAt(t, url)) }) })
	}
	running.Wait()
}

const (
	sessionsSQL = "select from pg_stat_activity where datname = current_database() and application_name = 'dimload'"
	waitsSQL    = "exists (" + sessionsSQL + " and wait_event = 'relation')"
	unlockedSQL = `not exists (select from pg_locks l join pg_database d on d.oid = l.database
		where datname = current_database() and locktype = 'advisory')`
)

func inBackground(run func() error) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	return ended
}

// givesUp waits for a run that has lost its server. The system alone would take a quarter of an hour.
func (w warehouse) givesUp(ended <-chan error) {
	w.Helper()
	select {
	case err := <-ended:
		if !scd.Retryable(err) {
			w.Fatalf("got %v, want an error to retry", err)
		}
	case <-time.After(time.Minute):
		w.Fatal("the run is still waiting")
	}
}

// vanishes pulls the cable while a run waits to record itself. If the wait then ends, the server has a reply to send.
func vanishes(s scenario, waitEnds bool) func(warehouse) {
	return func(w warehouse) {
		t := newTrial(w, s)
		t.reset()
		cable := pgtest.NewCable(w, w.URL())
		remote := impatient(w.T, cable.URL())
		release := sync.OnceFunc(w.hold("lock table dimload.runs in share mode"))
		ended := inBackground(func() error { return s.run(w.Context(), remote) })
		w.await(waitsSQL)
		w.expect("select "+unlockedSQL, "f")
		cable.Pull()
		if waitEnds {
			release()
		}
		w.await(unlockedSQL)
		release()
		w.givesUp(ended)
		t.judge("a vanished machine", failed)
	}
}

// vanishesWhileReading pulls the cable while the server is idle. The loader then has rows to send.
func vanishesWhileReading(w warehouse) {
	d := scd.Dimension{Name: "dim", Key: []string{"id"}}
	w.load(d, 1, source.Rows([]string{"id"}, row.Of("1")))
	cable := pgtest.NewCable(w, w.URL())
	remote := impatient(w.T, cable.URL())
	reading, pulled := make(chan struct{}), make(chan struct{})
	rows := source.Stream{Columns: []row.Column{{Name: "id"}}, Rows: func(yield func(row.Row, error) bool) {
		close(reading)
		<-pulled
		yield(row.Of("2"), nil)
	}}
	ended := inBackground(func() error {
		_, err := remote.Load(w.Context(), from(d, rows), scd.Options{At: day(2)})
		return err
	})
	<-reading
	w.await("exists (" + sessionsSQL + " and state = 'idle in transaction' and state_change < now() - interval '0.3s')")
	cable.Pull()
	close(pulled)
	w.givesUp(ended)
	w.await(unlockedSQL)
	w.expect("select id from dim", "1")
}

// sourceVanishes loses only the source's machine, in the middle of a query.
func sourceVanishes(w warehouse) {
	w.exec("create table gate (); create function slow() returns int language plpgsql as " +
		"'begin perform from gate; return 1; end'")
	release := w.hold("lock table gate")
	defer release()
	cable := pgtest.NewCable(w, w.URL())
	remote := postgres.Source{URL: impatient(w.T, cable.URL()).URL(), Query: "select slow() as id"}
	ended := inBackground(func() error {
		_, err := w.Load(w.Context(), from(scd.Dimension{Name: "dim", Key: []string{"id"}}, remote), scd.Options{})
		return err
	})
	w.await(waitsSQL)
	cable.Pull()
	w.givesUp(ended)
	w.await("not exists (" + sessionsSQL + ")")
}

func TestAVanishedLoaderFreesItsLocksAndGivesUp(t *testing.T) {
	allAtOnce(t, map[string]func(warehouse){
		"load, in a statement":  vanishes(smallLoad, false),
		"load, before a reply":  vanishes(smallLoad, true),
		"facts, before a reply": vanishes(factLoad, true),
		"undo, before a reply":  vanishes(undo, true),
		"load, with rows":       vanishesWhileReading,
		"source":                sourceVanishes,
	})
}

// outwait lets every limit on silence pass twice over.
func outwait() { time.Sleep(3 * patience) }

// loadWaits fills the windows in both directions: the loader's COPY is not read, so it stops reading its source.
func loadWaits(w warehouse) {
	d := scd.Dimension{Name: "dim", Key: []string{"id"}}
	w.load(d, 1, values("id, v", "(0, 'A')"))
	w.exec(`create table gate ();
		create function slow() returns trigger language plpgsql as 'begin perform from gate; return null; end';
		create trigger slow before insert on dim execute function slow()`)
	release := w.hold("lock table gate")
	remote := impatient(w.T, w.URL())
	large := postgres.Source{Query: "select id, repeat('x', 1000) v from generate_series(1, 60000) id"}
	ended := inBackground(func() error {
		_, err := remote.Load(w.Context(), from(d, large), scd.Options{At: day(2), Memory: 64 << 20})
		return err
	})
	w.await(waitsSQL + " and exists (" + sessionsSQL + " and wait_event = 'ClientWrite')")
	outwait()
	release()
	w.must(<-ended)
	w.expect("select count(*) from dim", "60001")
}

// pagerWaits stops taking a table's history after the first version.
func pagerWaits(w warehouse) {
	d := scd.Dimension{Name: "dim", Key: []string{"id"}}
	w.load(d, 1, postgres.Source{Query: "select id, repeat('x', 1000) v from generate_series(1, 20000) id"})
	w.exec("update dim set v = 'edited' where id = 1")
	verified, err := impatient(w.T, w.URL()).Verify(w.Context(), d, func(scd.Finding) error {
		w.await("exists (" + sessionsSQL + " and wait_event = 'ClientWrite')")
		outwait()
		return nil
	})
	w.must(err)
	if verified.Versions != 20000 || verified.Faults != 1 {
		w.Fatalf("got %+v", verified)
	}
}

func TestARunThatOnlyWaitsIsNotCut(t *testing.T) {
	// Nor does the server's own limit cut it.
	allAtOnce(t, map[string]func(warehouse){"load": loadWaits, "pager": pagerWaits}, "tcp_user_timeout=2000")
}

func TestTheServersPatienceIsBoundedByDefault(t *testing.T) {
	allAtOnce(t, map[string]func(warehouse){"settings": func(w warehouse) {
		d := scd.Dimension{Name: "dim", Key: []string{"id"}}
		w.load(d, 1, values("id", "(1)"))
		w.exec(`create table seen (name text, setting int);
			create function note() returns trigger language plpgsql as $$ begin
				insert into seen select name, setting::int from pg_settings where name ~ '^tcp_|^client_connection';
				return null; end $$;
			create trigger note after insert on dim execute function note()`)
		w.load(d, 2, values("id", "(2)"))
		w.expect("select * from seen order by 1", "client_connection_check_interval|4500", "tcp_keepalives_count|4",
			"tcp_keepalives_idle|9", "tcp_keepalives_interval|9", "tcp_user_timeout|45000")
	}})
}
