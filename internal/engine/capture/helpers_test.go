package capture_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	twoRows = "create table src (id int primary key, v text); insert into src values (1, 'A'), (2, 'A');"
	// longColumn gives each row a value that is stored out of line.
	longColumn = "alter table src add big text; alter table src alter big set storage external;" +
		"update src set big = repeat(id::text, 9000);"
	ownSlots = " from pg_replication_slots where database = current_database()"
)

// bench is a database with a table src, which the dimension dim captures.
type bench struct {
	*testing.T
	*scd.Warehouse
	dim scd.Dimension
	src postgres.Source
	// mapping is applied to src.
	mapping derive.Mapping
}

func newBench(t *testing.T, sql string) *bench {
	t.Parallel()
	return benchAt(t, pgtest.Logical(t), sql)
}

// privateBench is newBench on a server of its own.
func privateBench(t *testing.T, sql string, settings ...string) *bench {
	t.Parallel()
	return benchAt(t, pgtest.Private(t, settings...).URL(), sql)
}

func benchAt(t *testing.T, url, sql string) *bench {
	w, err := scd.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{T: t, Warehouse: w, dim: scd.Dimension{Name: "dim", Key: []string{"id"}}}
	b.src = postgres.Source{Table: "src", Capture: true}
	b.commit(sql)
	return b
}

// sibling returns a bench for another dimension and table of the same database.
func (b *bench) sibling(name, table string) *bench {
	other := *b
	other.dim.Name, other.src.Table = name, table
	return &other
}

// commit runs each of some transactions.
func (b *bench) commit(transactions ...string) {
	b.Helper()
	for _, sql := range transactions {
		pgtest.Exec(b, b.URL(), sql)
	}
}

// begin runs statements in a transaction that stays open until the function that it returns commits it.
func (b *bench) begin(sql string) (commit func()) {
	b.Helper()
	ctx := context.WithoutCancel(b.Context())
	conn, err := pgx.Connect(ctx, b.URL())
	b.must(err)
	b.Cleanup(func() { _ = conn.Close(ctx) })
	_, err = conn.Exec(ctx, "begin; "+sql)
	b.must(err)
	return func() {
		if _, err := conn.Exec(ctx, "commit"); err != nil {
			b.Error(err)
		}
	}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) described() scd.Dimension {
	mapped, err := b.mapping.Apply(b.src)
	b.must(err)
	d := b.dim
	d.Sources = []source.Source{mapped}
	return d
}

func (b *bench) try(ctx context.Context, o scd.Options) (scd.Result, error) {
	return b.Load(ctx, b.described(), o)
}

func (b *bench) load() scd.Result {
	b.Helper()
	return b.loadWith(scd.Options{})
}

func (b *bench) loadWith(o scd.Options) scd.Result {
	b.Helper()
	result, err := b.try(b.Context(), o)
	b.must(err)
	return result
}

// loads loads, and checks the history, that the log then has nothing more to say, and that verify finds no fault.
func (b *bench) loads(want ...string) scd.Result {
	b.Helper()
	result := b.load()
	b.has(want...)
	if again := b.load(); again.Method != scd.MethodLog || again.Counts != (scd.Counts{}) || again.Warnings != nil {
		b.Fatalf("the next load gave %+v", again)
	}
	_, err := b.Verify(b.Context(), b.dim, func(f scd.Finding) error {
		if f.Fault {
			b.Errorf("verify found %s of %s", f.Kind, *f.Key[0])
		}
		return nil
	})
	b.must(err)
	return result
}

// has checks each key's values of v in order, as in "1:A,B" or "1:A,B closed".
func (b *bench) has(want ...string) {
	b.Helper()
	b.expect(`select id || ':' || string_agg(coalesce(v, '~'), ',' order by start_date, end_date, `+b.dim.Name+`_key)
		|| case when max(end_date) = '9999-12-31' then '' else ' closed' end from `+b.dim.Name+` group by id order by id`, want...)
}

func (b *bench) query(sql string) []string {
	b.Helper()
	return pgtest.Query(b, b.URL(), sql)
}

func (b *bench) expect(sql string, want ...string) {
	b.Helper()
	if got := b.query(sql); !slices.Equal(got, want) {
		b.Fatalf("%s\n got %q\nwant %q", sql, got, want)
	}
}

// await waits until a query gives one true value.
func (b *bench) await(sql string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); !slices.Equal(b.query(sql), []string{"t"}); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s", sql)
		}
	}
}

func (b *bench) refuses(words ...string) {
	b.Helper()
	_, err := b.try(b.Context(), scd.Options{})
	if err == nil {
		b.Fatalf("the load succeeded, want an error with %q", words)
	}
	b.says(err.Error(), words...)
}

func (b *bench) warns(result scd.Result, words ...string) {
	b.Helper()
	b.says(strings.Join(result.Warnings, "\n"), words...)
}

func (b *bench) says(text string, words ...string) {
	b.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			b.Fatalf("got %q, want a text with %q", text, word)
		}
	}
}

func (b *bench) counts(got scd.Result, want scd.Counts) {
	b.Helper()
	if got.Counts != want {
		b.Fatalf("got the counts %+v, want %+v", got.Counts, want)
	}
}

func (b *bench) version() string {
	return b.query("select current_setting('server_version_num')::int / 10000")[0]
}
