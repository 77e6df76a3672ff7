//go:build unix

package bench

import (
	"errors"
	"io"
	"os/exec"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

// BenchmarkCaptureNightly captures a source on another server, beside SQL that has a copy of it in the target.
// It also times the two things that no loader can do without: the source's decoding, and the target's writes.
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
			var decoding, waits, writes []float64
			r.run(func() {
				origin.change(c.percent)
				origin.sql("vacuum analyze")
				first, all := origin.timeDecoding()
				waits, decoding = append(waits, first), append(decoding, all)
				r.change(c.percent)
				writes = append(writes, r.timeWrites())
				r.heat(r.nextSQL("src", "now()"), "load")
			})
			b.ReportMetric(median(waits), "first-change-s")
			b.ReportMetric(median(decoding), "decoding-s")
			b.ReportMetric(median(writes), "writes-s")
		})
	}
}

// timeWrites returns the seconds that the SQL takes to close and insert, once it has found the changed rows.
func (r *race) timeWrites() float64 {
	writes := r.pendingWrites()
	r.sql("vacuum analyze")
	return r.timed(func() { r.psql(writes) })
}

// timeDecoding returns the seconds that pg_recvlogical takes to get the first change from a copy
// of the slot, before which nothing can be written, and to get all of them.
func (r *race) timeDecoding() (first, all float64) {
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
		_, err := io.Copy(io.Discard, output)
		r.must(errors.Join(err, command.Wait()))
	})
	for r.number(r.url, "select count(*) from pg_replication_slots where active") > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	r.sql("select pg_drop_replication_slot('timed')")
	return first, all
}
