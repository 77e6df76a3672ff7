package scd_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
)

func (b *bench) repair() scd.Repaired {
	b.Helper()
	var plan scd.Repaired
	repaired, err := b.Repair(b.Context(), b.dim, scd.RepairOptions{Confirm: func(shown scd.Repaired) bool {
		plan = shown
		return true
	}})
	if err != nil || repaired.Rekeyed != plan.Rekeyed {
		b.Fatalf("got %+v (%v) after the plan %+v", repaired, err, plan)
	}
	return repaired
}

// damagedRows returns SQL for versions whose surrogate keys, bounds, flags and numbers are all drawn at random.
func damagedRows(random *rand.Rand, openEnd string) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	date := func() string { return fmt.Sprintf("'2024-01-%02d'", 1+random.IntN(8)) }
	var all []string
	for n := range 150 {
		surrogateKey := oneOf(fmt.Sprintf("'%d'", n+1), fmt.Sprintf("'%d'", n+1), fmt.Sprintf("'%d'", 1+random.IntN(150)), "null")
		all = append(all, fmt.Sprintf("(%s, 'k%d', 'v%d', %s, %s, %s, %d)", surrogateKey, random.IntN(40), n,
			date(), oneOf(date(), date(), openEnd), oneOf("true", "false", "null"), random.IntN(4)))
	}
	return strings.Join(all, ", ")
}

func TestRepairOfRandomDamage(t *testing.T) {
	const columns = "id text, v text, since timestamp, until timestamp, live boolean, n int, checksum text"
	for name, c := range map[string]struct{ create, openEnd, setting string }{
		"numbers": {"create table dim (sk bigint, " + columns + ")", "'9999-12-31'", ""},
		"texts":   {"create table dim (sk text, " + columns + ")", "null", scd.OpenEndNull},
		"partitioned": {"create table dim (sk bigint, " + columns + `) partition by hash (id);
			create table dim0 partition of dim for values with (modulus 2, remainder 0);
			create table dim1 partition of dim for values with (modulus 2, remainder 1)`, "'9999-12-31'", ""},
	} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				b := newBench(t)
				b.dim.Meta = scd.Meta{
					SurrogateKey: "sk", Start: "since", End: "until", OpenEnd: c.setting,
					CurrentFlag: "live", FlagValues: [2]string{"true", "false"}, Version: "n",
				}
				b.exec(c.create + "; insert into dim values " + damagedRows(rand.New(rand.NewPCG(seed, 1)), c.openEnd))
				const values = "select id, v, since from dim order by v"
				damaged, kept := b.dump(), b.query(values)

				b.repair()
				b.sound()
				b.expect(values, kept...)
				mended := b.dump()
				if again := b.repair(); again.RunID != 0 || !slices.Equal(b.dump(), mended) {
					t.Fatalf("a sound table got %+v", again)
				}

				b.once(20, rows("id,v", "k1,new", "k2,new"))
				b.sound()
				_, err := b.Undo(t.Context(), b.dim, scd.UndoOptions{Run: 1})
				b.says(err, "run 1 is a repair", "undo that first")
				b.undo(0)
				b.exec("update dim set checksum = null") // the load has stamped the active versions
				b.undo(0)
				if undone := b.dump(); !slices.Equal(undone, damaged) {
					t.Fatalf("the undo left %q of %q", undone, damaged)
				}
				b.repair()
				b.expect(values, kept...)
			})
		}
	}
}

func TestRepairMovesFacts(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', null, '2024-01-01', '2024-01-05'), (2, '1', 'B', null, '2024-01-05', '2024-01-02'),
			(3, '1', 'C', null, '2024-01-09', '9999-12-31')`)
	_, err := fact.Load(t.Context(), b.Warehouse, fact.Fact{
		Name: "f", Key: []string{"n"}, At: "at", Sources: []source.Source{rows("n,id,at", "1,1,2024-01-06")},
		References: []fact.Reference{{Column: "sk", Dimension: b.dim, Match: []string{"id"}}},
	}, scd.Options{})
	if err != nil {
		t.Fatal(err)
	}
	before := b.query("select sk from f")
	b.repair()
	b.has("1 A 1 5", "1 B 5 9", "1 C 9 open")
	b.expect("select sk from f", "2")
	b.undo(0)
	b.expect("select sk from f", before...)
}
