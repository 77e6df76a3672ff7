//go:build unix

package bench

import (
	"errors"
	"io"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

// BenchmarkCaptureNightly captures a source on another server, beside SQL that has a copy of it in the target.
// Its floor is the source's decoding and, from the first change on, the lookup of the changed keys and the writes.
func BenchmarkCaptureNightly(b *testing.B) {
	origin := newCaptureRace(b, plain(""))
	r := *origin
	r.url, r.keys = r.target, 0
	r.sql("create table src as " + r.generate(origin.keys) + "; alter table src add primary key (id)")
	r.psql(r.firstSQL("src", "now()"))
	r.psql(onBare(r.firstSQL("src", "now()")))

	for _, c := range []struct {
		name    string
		percent float64
	}{{"plain", 5}, {"sparse", 0.5}, {"unchanged", 0}} {
		b.Run(c.name, func(b *testing.B) {
			r.B, origin.B, r.ours, r.theirs, r.peak = b, b, nil, nil, 0
			r.floors = nil
			var waits []float64
			r.runWithFloor(func() {
				origin.change(c.percent)
				r.change(c.percent)
				writes := r.pendingWrites()
				r.sql("drop table if exists changed; create unlogged table changed as select id from delta")
				origin.sql("vacuum analyze")
				r.sql("vacuum analyze")
				first, all := origin.timeDecoding(func() {
					r.together(r.fetching(changedKeysSQL, io.Discard), r.executing(writes))
				})
				waits, r.floors = append(waits, first), append(r.floors, all)
				r.heat(r.nextSQL("src", "now()"), "load")
			})
			b.ReportMetric(median(waits), "first-change-s")
		})
	}
}

// changedKeysSQL is the least that a load must learn of the changed keys.
const changedKeysSQL = `select dim_key, start_date, checksum from dim
	where id = any(array(select id from changed)) and end_date = '9999-12-31'`

// timeDecoding returns the seconds that pg_recvlogical takes to get the first change from a copy of the slot,
// before which nothing can be written. It then calls write, and returns the seconds until both have ended.
func (r *race) timeDecoding(write func()) (first, all float64) {
	program, err := localpg.Tool("pg_recvlogical")
	r.must(err)
	slot := pgtest.Query(r, r.url, "select pubname from pg_publication")[0]
	r.sql("select pg_copy_logical_replication_slot('" + slot + "', 'timed')")
	// The program ends at the first record beyond a position.
	end := pgtest.Query(r, r.url, "select pg_logical_emit_message(true, 'timed', '')")[0]
	command := exec.Command(program, "--dbname", r.url, "--slot=timed", "--start", "--endpos", end,
		"--file", "-", "--fsync-interval=0", "--option=proto_version=1", "--option=publication_names="+slot)
	output, err := command.StdoutPipe()
	r.must(err)
	all = r.timed(func() {
		start := time.Now()
		r.must(command.Start())
		_, _ = io.CopyN(io.Discard, output, 1) // there may be no change
		first = time.Since(start).Seconds()
		var decoding errgroup.Group
		decoding.Go(func() error {
			_, err := io.Copy(io.Discard, output)
			return errors.Join(err, command.Wait())
		})
		write()
		r.must(decoding.Wait())
	})
	for r.number(r.url, "select count(*) from pg_replication_slots where active") > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	r.sql("select pg_drop_replication_slot('timed')")
	return first, all
}
