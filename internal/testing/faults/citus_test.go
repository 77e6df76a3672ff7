//go:build citus

package faults

import (
	"os"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// cluster returns the coordinator's database. The tests take turns in it, since
// Citus knows its workers in that one only.
func cluster(t *testing.T) warehouse {
	url := os.Getenv("DIMLOAD_TEST_CITUS_URL")
	if url == "" {
		t.Fatal("set DIMLOAD_TEST_CITUS_URL to an empty database on a Citus coordinator")
	}
	w := warehouseAt(t, url)
	// What is there already is not the tests' to drop.
	w.expect("select to_regnamespace('dimload'), to_regclass('dim'), to_regclass('sales')", "~|~|~")
	t.Cleanup(func() {
		for _, object := range []string{"table if exists dim cascade", "table if exists sales", "schema if exists dimload cascade"} {
			w.exec("drop " + object)
		}
	})
	return w
}

// workersOfDim is true if each worker has some of dim's shards. A coordinator without workers has them itself.
const workersOfDim = `select count(distinct (nodename, nodeport))
		= (select count(*) from pg_dist_node where shouldhaveshards)
	from citus_shards where table_name = 'dim'::regclass and citus_table_type = 'distributed'`

func TestCitusTableThatIsDistributedAlready(t *testing.T) {
	w, d := cluster(t), dim
	d.DistributeBy = "id"
	w.exec(dimTable + "; create unique index on dim (id) where end_date = '9999-12-31'; select create_distributed_table('dim', 'id')")
	w.exec("create table sales (n int primary key, id int, sold timestamp, dim_key bigint); select create_distributed_table('sales', 'n')")
	w.everyOperation(d)
	w.expect(workersOfDim, "t")
}

func TestCitusDistributeBy(t *testing.T) {
	w, d := cluster(t), dim
	d.DistributeBy = "id"
	w.everyOperation(d)
	w.expect(workersOfDim, "t")
}

func TestCitusFirstLoadThatRepeatsAKey(t *testing.T) {
	w, d := cluster(t), dim
	d.DistributeBy = "id"
	w.load(d, 1, postgres.Source{OrderBy: []string{"v"}, Query: "select n % 9000 id, n v, 'x' as label from generate_series(0, 9000) n"})
	w.expect("select count(*), count(distinct id) from dim", "9001|9000")
	w.expect(workersOfDim, "t")
}

func TestCitusNullInTheDistributionColumnIsABadRow(t *testing.T) {
	w := cluster(t)
	d := scd.Dimension{Name: "dim", Key: []string{"tenant", "id"}, DistributeBy: "tenant"}
	rows := source.Rows(d.Key, row.Row{row.Text("a"), nil}, row.Row{nil, row.Text("1")})
	_, err := w.Load(t.Context(), from(d, rows), scd.Options{})
	w.says(err, "tenant", "NULL")
	d.MaxRejects = 1
	for n := range 2 {
		if result := w.load(d, 1+n, rows); result.Rejected != 1 {
			t.Errorf("got the counts %+v, want one reject", result.Counts)
		}
		w.expect("select tenant, id from dim", "a|~")
	}
}

func TestCitusLedgerFollowsItsTable(t *testing.T) {
	w, d := cluster(t), plain("dim")
	d.DistributeBy, d.Meta.Version = "id", "ver"
	d.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, Optional: true}}
	w.seenTwice(d)
	w.load(d, 12, lines("id,v,n", "2,C,x"))
	w.exec("create unique index on dim (id, ver)")
	w.exec("delete from dim where id <> '2'")
	w.exec("alter table dim rename to sales")
	w.exec("vacuum full sales")
	d.Table = "sales"
	w.predicts(d, 5, lines("id,v", "2,B"))
	w.versions("sales", "v || ver", "2 A1 1-5", "2 B2 5-9", "2 A3 9-12", "2 C4 12-")
}

func TestCitusUpkeep(t *testing.T) {
	for name, facts := range map[string]string{
		"local facts": "select",
		"distributed facts": `create table sales (n int primary key, id int, sold timestamp, dim_key bigint);
			select create_distributed_table('sales', 'n')`,
	} {
		t.Run(name, func(t *testing.T) {
			w, d := cluster(t), dim
			d.DistributeBy = "id"
			w.exec(facts)
			w.everyUpkeep(d)
			w.expect(workersOfDim, "t")
		})
	}
}

func TestCitusUpkeepOfAReferenceTable(t *testing.T) {
	w := cluster(t)
	w.exec(dimTable + "; select create_reference_table('dim')")
	w.everyUpkeep(dim)
}

func TestCitusRepairsEveryCopyOfAReferenceTable(t *testing.T) {
	w, d := cluster(t), plain("dim")
	w.exec(`create table dim (dim_key bigint, id int, v text, checksum text, start_date timestamp, end_date timestamp);
		select create_reference_table('dim')`)
	w.exec(`insert into dim select 1, n / 2, 'A', null, '2024-01-01', '9999-12-31' from generate_series(0, 19) n`)
	_, err := w.Repair(t.Context(), d, scd.RepairOptions{})
	w.must(err)
	w.sound(d)
	w.expect(`select count(distinct result), count(*) = (select count(*) from pg_dist_node)
		from run_command_on_placements('dim', 'select string_agg(d::text, '' '' order by d::text) from %s d')`, "1|t")
}

func TestCitusFactsWithDatesForKeys(t *testing.T) {
	for name, distribution := range map[string]string{
		"by their keys":         "create_distributed_table('dim', 'id'), create_distributed_table('sales', 'n')",
		"by a reference table":  "create_reference_table('dim'), create_distributed_table('sales', 'n')",
		"both reference tables": "create_reference_table('dim'), create_reference_table('sales')",
	} {
		t.Run(name, func(t *testing.T) {
			w := cluster(t)
			w.exec(datedTables + "; select " + distribution)
			w.everyDatedOperation()
		})
	}
}

func TestCitusLocalFactsWithAForeignKeyToAReferenceTable(t *testing.T) {
	w := cluster(t)
	w.exec(datedTables + "; alter table dim add primary key (dim_key); select create_reference_table('dim')")
	w.exec("alter table sales add foreign key (dim_key) references dim")
	w.everyDatedOperation()
}

func TestCitusFactsThatLieWithTheirDimension(t *testing.T) {
	w := cluster(t)
	w.exec(datedTables + "; select create_distributed_table('dim', 'id'), create_distributed_table('sales', 'id')")
	w.everyDatedOperation()
	_, err := w.sellDated("(1, 3, 11, 0), (2, 2, 21, 1), (3, 3, 6, 0)")
	w.says(err, "the fact 2000-01-02 has another id", "delete that fact")
}

func TestCitusRepairsEqualRowsWithAKeyThatIsNoNumber(t *testing.T) {
	w, d := cluster(t), plain("dim")
	w.exec(`create table dim (dim_key bigint, id date, v text, checksum text, start_date timestamp, end_date timestamp);
		select create_distributed_table('dim', 'id')`)
	w.exec(`insert into dim select 1, date '2020-01-01' + n / 2, 'A', null, '2024-01-01', '9999-12-31' from generate_series(0, 19) n`)
	repaired, err := w.Repair(t.Context(), d, scd.RepairOptions{})
	if w.must(err); repaired.Rekeyed != 19 || repaired.Mended != 10 {
		t.Fatalf("got %+v", repaired)
	}
	w.sound(d)
}

func TestCitusTakesCapturedChanges(t *testing.T) {
	w, origin := cluster(t), warehouseAt(t, pgtest.Logical(t))
	origin.exec("create table src (id int primary key, v text); insert into src values (1, 'A'), (2, 'A')")
	d := from(plain("dim"), postgres.Source{URL: origin.URL(), Table: "src", Capture: true, UnlimitedWAL: true})
	d.DistributeBy = "id"
	for _, change := range []string{"select", "update src set v = 'B' where id = 1", "delete from src where id = 2"} {
		origin.exec(change)
		_, err := w.Load(t.Context(), d, scd.Options{})
		w.must(err)
	}
	w.sound(d)
	w.expect("select id, v, end_date = '9999-12-31' from dim order by id, start_date", "1|A|f", "1|B|t", "2|A|f")
}
