package model

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// TestAWatermarkLosesNothing has writers commit out of the order in which they drew their
// watermarks, with no look-back. After each load the active versions must be the committed rows.
func TestAWatermarkLosesNothing(t *testing.T) {
	url := pgtest.Private(t).URL()
	warehouse, err := scd.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	pgtest.Exec(t, url, "create sequence marks; create table people (id int primary key, grade bigint, mark bigint); create view src as table people")
	d := scd.Dimension{
		Name: "dim", Key: []string{"id"}, Sources: []source.Source{postgres.Source{Table: "src"}},
		Columns: []scd.Column{{Name: "grade", Type: "smallint"}}, Watermark: scd.Watermark{Column: "mark", LookBack: "0"},
		Missing: scd.MissingClose, MaxRejects: 100,
	}
	random := rand.New(rand.NewPCG(cmp.Or(*firstSeed, rand.Uint64()), 0))
	writers := make([]*pgx.Conn, 3)
	for i := range writers {
		if writers[i], err = pgx.Connect(t.Context(), url); err != nil {
			t.Fatal(err)
		}
		defer writers[i].Close(t.Context())
	}

	partial := 0
	for range 120 {
		for i, writer := range writers {
			if _, err := writer.Exec(t.Context(), drawWrite(random, i, len(writers))); err != nil {
				t.Fatal(err)
			}
		}
		result, err := warehouse.Load(t.Context(), d, scd.Options{AllowMissing: true})
		if err != nil {
			t.Fatal(err)
		}
		if result.Method == scd.MethodWatermark {
			partial++
		}
		// A rejected row leaves its key as it was.
		const differing = `select id from (select * from dim where end_date = '9999-12-31') d full join people p using (id)
			where p.grade > 32767 is not true and (d.grade, d.mark) is distinct from (p.grade, p.mark)`
		if keys := pgtest.Query(t, url, differing); keys != nil {
			t.Fatalf("after %+v the keys %v differ from the source", result, keys)
		}
	}
	if partial < 60 {
		t.Errorf("only %d loads read by the watermark", partial)
	}
}

// drawWrite returns one writer's next statements. Each has keys of its own, so that none waits for another.
func drawWrite(random *rand.Rand, writer, writers int) string {
	id, grade := writer+writers*random.IntN(4), random.IntN(3)
	if random.IntN(15) == 0 {
		grade = 99999
	}
	write := fmt.Sprintf(`begin; insert into people values (%d, %d, nextval('marks'))
		on conflict (id) do update set grade = excluded.grade, mark = excluded.mark;`, id, grade)
	choices := []string{write, write + "commit", write + "commit", "commit", "rollback", fmt.Sprint("delete from people where id = ", id)}
	return choices[random.IntN(len(choices))]
}
