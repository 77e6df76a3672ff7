//go:build unix

package bench

import (
	"crypto/md5" //nolint:gosec // dimload's checksum
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// A floor is the time of the work that a load cannot do without, with no dimload: each part has a connection
// of its own, all begin at once, and none waits for another. Their writes go to a third table, named bare.

// part is some of that work.
type part func(*pgconn.PgConn) error

// BenchmarkFloor times each kind of load beside its floor.
func BenchmarkFloor(b *testing.B) {
	for _, c := range []struct {
		name    string
		percent float64
	}{{"unchanged", 0}, {"sparse", 0.5}, {"nightly", 5}} {
		b.Run(c.name, func(b *testing.B) {
			r := newFloorRace(b, plain(""))
			r.runWithFloor(func() {
				before := pgtest.Query(r, r.url, "select txid_current()")[0]
				r.change(c.percent)
				recent := fmt.Sprintf("age(xmin) < (select age('%s'::xid))", before)
				r.floor(
					r.fetching("select * from src where "+recent, checksummer{}),
					r.executing("select count(*) from src"),
					r.executing("select count(*), min(age(xmin)) from dim"),
					r.executing(r.pendingWrites()),
				)
				r.heat(r.nextSQL("src", "now()"), "load")
			})
		})
	}
	for name, s := range map[string]shape{"plain": plain(""), "100 columns": wide()} {
		b.Run("full, "+name, func(b *testing.B) {
			r := newFloorRace(b, s)
			r.runWithFloor(func() {
				r.floor(r.fetching("table src", checksummer{}), r.fetching(activeSQL, io.Discard))
				r.heat(r.nextSQL("src", "now()"), "load", "--full")
			})
		})
		b.Run("first, "+name, func(b *testing.B) {
			r := newFloorRace(b, s)
			r.runWithFloor(func() {
				r.floor(r.fetching("table src", checksummer{}), r.executing(r.pendingFirstWrites()))
				r.sql("drop table dim, ref; drop schema dimload cascade")
				r.heat(r.firstSQL("src", "now()"), "load")
			})
		})
	}
}

const activeSQL = "select dim_key, id, start_date, checksum from dim where end_date = '9999-12-31'"

func newFloorRace(b *testing.B, s shape) *race {
	r := newRace(b, s)
	r.both()
	r.psql(onBare(r.firstSQL("src", "now()")))
	return r
}

func (r *race) runWithFloor(f func()) {
	r.run(f)
	r.ReportMetric(median(r.floors), "floor-s")
}

// floor times the parts, all at once.
func (r *race) floor(parts ...part) {
	r.sql("vacuum analyze")
	r.floors = append(r.floors, r.timed(func() { r.together(parts...) }))
}

// together does each part on a connection of its own.
func (r *race) together(parts ...part) {
	var all errgroup.Group
	for _, work := range parts {
		all.Go(func() error {
			conn, err := pgconn.Connect(r.Context(), r.url)
			if err != nil {
				return err
			}
			defer conn.Close(r.Context())
			return work(conn)
		})
	}
	r.must(all.Wait())
}

func (r *race) executing(sql string) part {
	return func(conn *pgconn.PgConn) error { return conn.Exec(r.Context(), "set jit = off;"+sql).Close() }
}

// fetching writes each row of a query to w.
func (r *race) fetching(query string, w io.Writer) part {
	return func(conn *pgconn.PgConn) error {
		_, err := conn.CopyTo(r.Context(), w, "set jit = off; copy ("+query+") to stdout")
		return err
	}
}

// checksummer computes the MD5 of each row that is written to it.
type checksummer struct{}

func (checksummer) Write(row []byte) (int, error) {
	_ = md5.Sum(row) //nolint:gosec // dimload's checksum
	return len(row), nil
}

// onBare has the SQL work on the table bare.
func onBare(sql string) string {
	return strings.NewReplacer(" ref ", " bare ", " ref.", " bare.").Replace(sql)
}

// pendingWrites finds the changed rows, and returns SQL that only closes and inserts their versions.
func (r *race) pendingWrites() string {
	find, _, _ := strings.Cut(onBare(r.nextSQL("src", "now()")), "analyze delta;")
	find = strings.Replace(find, "temp table delta as select", "unlogged table delta as select md5(s::text) as checksum,", 1)
	r.psql(find)
	return fmt.Sprintf(`set random_page_cost = 0.5;
		update bare set end_date = now() where sk = any(array(select sk from delta where sk is not null));
		insert into bare (%[1]s, checksum, start_date, end_date) select %[1]s, checksum, now(), '9999-12-31' from delta;
		drop table delta`, r.names(""))
}

// pendingFirstWrites saves the versions in a file of the server's, and returns SQL that only copies and indexes them.
func (r *race) pendingFirstWrites() string {
	file := "current_setting('data_directory') || '/versions'"
	copying := "do $$ begin execute format('copy bare %s %%L (format binary%s)', " + file + "); end $$;"
	r.sql(fmt.Sprintf(copying, "to", "") + "drop table bare")
	create, rest, _ := strings.Cut(onBare(r.firstSQL("src", "now()")), ";")
	_, index, _ := strings.Cut(rest, ";")
	return create + ";" + fmt.Sprintf(copying, "from", ", freeze") + index
}
