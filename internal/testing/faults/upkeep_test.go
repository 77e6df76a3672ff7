package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
)

// everyUpkeep takes dim and sales, in whatever shape they are stored, through the commands for living with history.
func (w warehouse) everyUpkeep(d scd.Dimension) {
	const columns = "id, v, label"
	d.Late, d.Views = scd.LateSplice, true
	first := w.load(d, 1, values(columns, "(1, 'A', 'x'), (2, 'A', 'x'), (3, 'A', 'x')"))
	second := w.load(d, 20, values(columns, "(1, 'B', 'x'), (2, 'A', 'y'), (4, 'A', 'x')"))
	w.sell(d, "(1, 1, timestamp '2024-01-06'), (2, 1, '2024-01-21'), (3, 2, '2024-01-06')")
	w.expect("select id from dim_current order by id", "1", "2", "4")
	w.expect("select id || v from dim_as_of('2024-01-10') order by id", "1A", "2A", "3A")

	w.changed(d, scd.ChangesQuery{Run: second.RunID}, "1 changed", "2 overwritten", "3 deleted", "4 new")
	w.changed(d, scd.ChangesQuery{Since: day(1), Until: day(2)}, "1 new", "2 new", "3 new")
	causes, err := w.ChangesByColumn(w.Context(), d, scd.ChangesQuery{Since: day(2)})
	if w.must(err); fmt.Sprint(causes) != "[{v 1 1}]" {
		w.Fatalf("got the causes %v", causes)
	}

	w.correct(d, "1", 5, 10, "C")
	w.versions("dim", "v", "1 A 1-5", "1 C 5-10", "1 A 10-20", "1 B 20-", "2 A 1-", "3 A 1-20", "4 A 20-")
	w.sold("C", "B", "A")
	w.repairsAndUndoes(d)

	_, err = w.UndoSince(w.Context(), []scd.Dimension{d}, scd.UndoSinceOptions{Run: first.RunID + 1})
	w.must(err)
	w.sound(d)
	w.versions("dim", "v || label", "1 Ax 1-", "2 Ax 1-", "3 Ax 1-")
	w.sold("A", "A", "A")

	w.compacts(d)
	w.sell(d, "(1, 1, timestamp '2024-01-06'), (3, 2, '2024-01-06')")
	w.expect("select n from sales order by n", "1", "3")
	w.redacts(d)
}

// sell loads the facts, and deletes the others.
func (w warehouse) sell(d scd.Dimension, rows string) {
	w.Helper()
	f := sales
	f.Missing, f.Sources = fact.MissingDelete, []source.Source{values("n, id, sold", rows)}
	f.References = []fact.Reference{{Column: "dim_key", Dimension: d, Match: []string{"id"}}}
	w.loadFacts(f)
}

// sold checks the values that the facts point to.
func (w warehouse) sold(want ...string) {
	w.Helper()
	w.expect("select v from (table sales offset 0) s join dim using (dim_key) order by n", want...)
}

func (w warehouse) changed(d scd.Dimension, q scd.ChangesQuery, want ...string) {
	w.Helper()
	var got []string
	w.must(w.Changes(w.Context(), d, q, func(c scd.DatedChange) error {
		got = append(got, *c.Key[0]+" "+c.Action)
		return nil
	}))
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("got the changes %q, want %q", got, want)
	}
}

func (w warehouse) correct(d scd.Dimension, key string, from, to int, value string) {
	w.Helper()
	correction := scd.Correction{Key: []string{key}, From: day(from), To: day(to), Set: map[string]*string{"v": &value}}
	_, err := w.Correct(w.Context(), d, correction, scd.CorrectOptions{})
	w.must(err)
	w.sound(d)
}

// repairsAndUndoes damages the table, and leaves it as it found it.
func (w warehouse) repairsAndUndoes(d scd.Dimension) {
	const all = "select d::text from dim d order by 1"
	keyOf := func(where string) string { return w.query("select dim_key from dim where " + where)[0] }
	own, shared := keyOf("v = 'B'"), keyOf("id = 2")
	rekey := func(key string) {
		w.exec("update dim set dim_key = " + key + " where v = 'B'")
		w.exec("update sales set dim_key = " + key + " where n = 2")
	}
	w.exec("alter table dim drop constraint if exists dim_pkey")
	w.exec("update dim set end_date = '2024-01-12' where v = 'C'")
	rekey(shared)
	damaged := w.query(all)

	repaired, err := w.Repair(w.Context(), d, scd.RepairOptions{})
	if w.must(err); repaired.Mended != 1 || repaired.Rekeyed != 1 {
		w.Fatalf("got %+v", repaired)
	}
	w.sound(d)
	w.sold("C", "B", "A")
	_, err = w.Undo(w.Context(), d, scd.UndoOptions{})
	w.must(err)
	w.expect(all, damaged...)
	w.expect("select dim_key from sales where n > 1", shared, shared)

	w.exec("update dim set end_date = '2024-01-10' where v = 'C'")
	rekey(own)
}

func (w warehouse) compacts(d scd.Dimension) {
	const columns = "id, v, label, noise"
	for _, n := range []int{10, 20} {
		w.load(d, n, values(columns, fmt.Sprintf("(1, 'A', 'x', %d), (2, 'B%[1]d', 'x', 0), (3, 'B', 'x', %[1]d)", n)))
	}
	d.Columns = append(d.Columns, scd.Column{Name: "noise", Change: scd.ChangeIgnore})
	compacted, err := w.Compact(w.Context(), d, scd.CompactOptions{Before: day(20), Confirm: func(scd.Compacted) bool { return true }})
	if w.must(err); compacted.Merged != 3 || compacted.Dropped != 2 {
		w.Fatalf("got %+v", compacted)
	}
	w.sound(d)
	w.versions("dim", "v", "1 A 1-", "2 A 1-10", "2 B20 20-", "3 B 10-")
	w.sold("A", "A", "A")
}

func (w warehouse) redacts(d scd.Dimension) {
	rows := values("id, v, label", "(1, 'A', 'Private'), (2, 'B20', 'Secret'), (3, 'B', 'x')")
	d.Exclude = []string{"noise"}
	w.load(d, 21, rows)
	_, err := w.Erase(w.Context(), d, []string{"2"}, scd.EraseOptions{Columns: []string{"label"}})
	w.must(err)
	w.expect("select distinct label from dim where id = 2", "~")
	_, err = w.Erase(w.Context(), d, nil, scd.EraseOptions{Columns: []string{"noise"}, AllKeys: true})
	w.must(err)
	w.expect("select count(*), count(noise) from dim", "4|0")

	// The mask of noise changes its type, on which the view depends.
	d.MaskKey = strings.Repeat("k", 32)
	d.Columns = []scd.Column{{Name: "label", Change: scd.ChangeOverwrite, Mask: scd.MaskHash}, {Name: "noise", Mask: scd.MaskHash}}
	w.load(d, 22, rows)
	w.expect("select id, length(label) from dim_current order by id", "1|64", "2|~", "3|64")
	w.expect("select count(*) from dim", "4")
}

func TestUpkeepOfAPlainTable(t *testing.T) { newWarehouse(t).everyUpkeep(dim) }

func TestUpkeepOfPartitionedTables(t *testing.T) {
	for name, partitions := range partitionings {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.exec(dimTable + " partition by " + partitions)
			w.exec(`create table sales (n int, id int, sold timestamp, dim_key bigint) partition by range (sold);
				create table early partition of sales for values from (minvalue) to ('2024-01-15');
				create table late partition of sales default`)
			w.everyUpkeep(dim)
		})
	}
}
