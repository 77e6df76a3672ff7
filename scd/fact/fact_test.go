package fact_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// star is a dimension, dim, and a fact, orders, in a database of their own.
type star struct {
	testing.TB
	url  string
	w    *scd.Warehouse
	dim  scd.Dimension
	fact fact.Fact
}

func newStar(t testing.TB, unmatched fact.Unmatched) *star {
	s := &star{TB: t, url: pgtest.URL(t), dim: scd.Dimension{Name: "dim", Key: []string{"id"}}}
	s.w, _ = scd.Open(s.url)
	s.fact = fact.Fact{
		Name: "orders", Key: []string{"num"}, At: "at",
		References: []fact.Reference{{Column: "dim_key", Match: []string{"customer"}, Unmatched: unmatched}},
	}
	return s
}

func day(n int) time.Time { return time.Date(2024, 1, n, 0, 0, 0, 0, time.UTC) }

// csv reads lines that are separated by spaces. An empty cell is NULL, and @5 is 5 January 2024.
func csv(text string) []source.Source {
	lines, rows := strings.Fields(text), []row.Row{}
	for _, line := range lines[1:] {
		values := row.Of(strings.Split(line, ",")...)
		for i, v := range values {
			if len(v) == 0 {
				values[i] = nil
			} else if v[0] == '@' {
				values[i] = fmt.Appendf(nil, "2024-01-%02s", v[1:])
			}
		}
		rows = append(rows, values)
	}
	return []source.Source{source.Rows(strings.Split(lines[0], ","), rows...)}
}

func (s *star) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *star) fails(err error, want string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func (s *star) load(n int, rows string) scd.Result {
	s.Helper()
	s.dim.Sources = csv(rows)
	result, err := s.w.Load(s.Context(), s.dim, scd.Options{At: day(n), AllowMissing: true})
	s.ok(err)
	return result
}

func (s *star) try(o scd.Options) (scd.Result, error) {
	s.fact.References[0].Dimension = s.dim
	return fact.Load(s.Context(), s.w, s.fact, o)
}

// orders loads facts, and checks the counts of the new, changed and unchanged ones.
func (s *star) orders(n int, rows, counts string) {
	s.Helper()
	if rows != "" {
		s.fact.Sources = csv(rows)
	}
	for _, dry := range []bool{true, false} {
		r, err := s.try(scd.Options{At: day(n), DryRun: dry})
		if s.ok(err); fmt.Sprint(r.New, r.Changed, r.Unchanged) != counts {
			s.Fatalf("dry run %t: got %+v, want %s", dry, r.Counts, counts)
		}
	}
}

func (s *star) undo() error {
	_, err := s.w.Undo(s.Context(), s.dim, scd.UndoOptions{})
	return err
}

func (s *star) rows(query, want string) {
	s.Helper()
	if got := strings.Join(pgtest.Query(s, s.url, query), " "); got != want {
		s.Fatalf("%s\n got %s\nwant %s", query, got, want)
	}
}

// points checks each fact's version, as its id and v, and that verify finds no fault.
func (s *star) points(want string) {
	s.Helper()
	key := map[bool]string{false: "dim_key", true: "dbt_scd_id"}[s.dim.Meta.Like == "dbt"]
	s.rows("select coalesce(d.id::text, '?') || coalesce(d.v, '') from orders o join dim d on d."+key+" = o.dim_key order by o.num", want)
	if faults := s.faults(); faults != nil {
		s.Fatal(faults)
	}
}

func (s *star) faults() (faults []string) {
	s.Helper()
	_, err := s.w.Verify(s.Context(), s.dim, func(f scd.Finding) error {
		if f.Fault {
			faults = append(faults, f.Kind+": "+f.Detail)
		}
		return nil
	})
	s.ok(err)
	return faults
}

func TestWhichVersionAFactTakes(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.dim.Missing = scd.MissingClose
	s.load(5, "id,v 1,brief 1,A 2,K")
	s.load(10, "id,v 1,B 2,K")
	s.load(15, "id,v 2,K")
	s.load(20, "id,v 1,C")
	s.orders(21, "num,customer,at 1,1,@1 2,1,@5 3,1,@9 4,1,@10 5,1,@17 6,1,@20 7,2,@25", "7 0 0")
	s.points("1A 1A 1A 1B 1B 1C 2K")
	s.orders(22, "", "0 0 7")
	s.orders(23, "num,customer,at,note 1,2,@1, 2,1,@11, 2,1,@21,last 3,1,@9, 8,1,@1,", "1 2 2")
	s.points("2K 1C 1A 1B 1B 1C 2K 1A")
}

func TestWithoutATimeAFactKeepsThatOfItsFirstLoad(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.fact.At = ""
	s.load(1, "id,v 1,A 2,K")
	s.orders(5, "num,customer,n 1,1,1 2,1,1", "2 0 0")
	s.load(10, "id,v 1,B 2,L")
	s.orders(11, "num,customer,n 1,1,2 2,2,1 3,1,1", "1 2 0")
	s.points("1A 2K 1B")
	s.load(3, "id,v 1,X")
	s.points("1X 2K 1B")
}

func TestUnmatchedFacts(t *testing.T) {
	t.Parallel()
	const facts = "num,customer,at 1,1,@5 2,2,@8 3,2,@6 4,,@6"
	t.Run("error", func(t *testing.T) {
		s := newStar(t, "")
		s.load(1, "id,v 1,A")
		s.fact.Sources = csv(facts)
		_, err := s.try(scd.Options{})
		s.fails(err, "line 2: the dimension dim has no key customer=2")
		s.rows("select to_regclass('orders'), kind, status from dimload.runs where name = 'orders'", "~|fact|failed")
		s.fact.MaxRejects = 3
		s.orders(9, "", "1 0 0")
		s.fails(s.undo(), "no version left")
		s.points("1A")

		s.load(2, "id,v 2,K")
		erased, err := s.w.Erase(t.Context(), s.dim, []string{"2"}, scd.EraseOptions{})
		s.ok(err)
		s.rows(fmt.Sprintf("select count(*), %d, (select max(error) from dimload.runs) from dimload.rejects", erased.Rejects), "1|2|(erased)")
	})
	for _, like := range []string{"", "dbt"} {
		t.Run("unknown "+like, func(t *testing.T) {
			s := newStar(t, fact.UnmatchedUnknown)
			s.dim.Missing, s.dim.Meta.Like = scd.MissingClose, like
			s.load(1, "id,v 1,A")
			s.orders(9, facts, "4 0 0")
			s.points("1A ? ? ?")
			if r := s.load(10, "id,v 1,A 2,K"); r.Deleted != 0 {
				t.Errorf("the unknown row was closed: %+v", r)
			}
			s.points("1A 2K 2K ?")
			s.ok(s.undo())
			s.points("1A ? ? ?")
			s.orders(11, "", "0 0 4")
		})
		t.Run("infer "+like, func(t *testing.T) {
			s := newStar(t, fact.UnmatchedInfer)
			s.dim.Missing, s.dim.Meta = scd.MissingClose, scd.Meta{Like: like, CurrentFlag: "active", Version: "n"}
			s.load(1, "id,v 1,A")
			s.orders(9, facts, "4 0 0")
			s.load(10, "id,v 1,A")
			s.points("1A 2 2 ?")
			before := pgtest.Query(t, s.url, "select dim_key from orders order by num")
			s.load(11, "id,v 1,A 2,K 3,Z")
			s.points("1A 2K 2K ?")
			s.rows("select dim_key from orders order by num", strings.Join(before, " "))
			s.rows("select count(*), bool_and(active), max(n) from dim", "4|t|1")
			s.ok(s.undo())
			s.points("1A 2 2 ?")
			s.load(12, "id,v 1,A 2,L")
			s.points("1A 2L 2L ?")
		})
	}
}

func TestAnExistingTableWithAForeignKey(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 1,A")
	pgtest.Exec(t, s.url, `create table "Orders" ("NUM" integer primary key, "DIM_KEY" integer not null references dim, "AT" date, mine text);
		insert into "Orders" values (1, 1, '2024-01-20', 'x'); create view orders as select "NUM" num, "DIM_KEY" dim_key, mine from "Orders"`)
	s.fact.Table = "Orders"
	s.orders(9, "num,customer,at 02,1,@2 3,2,@2", "2 0 0")
	s.load(10, "id,v 1,B 2,K")
	s.points("1B 1A 2K")
	s.ok(s.undo())
	s.points("1A 1A 2")
	s.rows("select count(*), (select mine from orders where num = 1) from dim", "2|x")

	erased, err := s.w.Erase(t.Context(), s.dim, []string{"1"}, scd.EraseOptions{Confirm: func(e scd.Erased) bool { return len(e.Facts) == 1 }})
	if s.ok(err); erased.RunID == 0 || !strings.HasPrefix(erased.Facts[0], "In 2 of the rows") {
		t.Errorf("got %+v", erased)
	}
	s.points("? ? 2")
}

func TestVerifyFindsFactsThatPointNowhereAndADroppedTableIsForgotten(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.load(5, "id,v 1,A")
	s.orders(9, "num,customer,at 1,1,@7", "1 0 0")
	pgtest.Exec(t, s.url, "update orders set dim_key = 99")
	if faults := s.faults(); len(faults) != 1 || !strings.HasPrefix(faults[0], "fact: public.orders.dim_key is 99") {
		t.Errorf("got %q", faults)
	}
	s.orders(9, "", "0 1 0")
	pgtest.Exec(t, s.url, "drop table orders")
	s.load(6, "id,v 1,B")
}

func TestAnOrdinaryLoadLeavesTheFactsAlone(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.dim.Missing = scd.MissingClose
	s.load(1, "id,v 1,A 2,K")
	s.load(2, "id,v 1,A")
	s.orders(5, "num,customer,at 1,1,@5", "1 0 0")
	pgtest.Exec(t, s.url, `create function refuse() returns trigger language plpgsql as 'begin raise ''touched''; end';
		create trigger refuse before update on orders execute function refuse()`)
	s.load(6, "id,v 1,B 2,L 3,Z")
}

func TestZonesAndDateBounds(t *testing.T) {
	t.Parallel()
	for _, bounds := range []string{"timestamp", "date"} {
		s := newStar(t, "")
		s.dim.Zone, _ = time.LoadLocation("Asia/Tokyo")
		s.fact.Zone, s.fact.Columns = s.dim.Zone, []fact.Column{{Name: "at", Type: "timestamp"}}
		pgtest.Exec(t, s.url, fmt.Sprintf("create table dim (dim_key bigint, id integer, v text, start_date %s, end_date %[1]s)", bounds))
		s.load(1, "id,v 1,A")
		s.orders(9, "num,customer,at 1,01,2024-01-04T23:59 2,1,2024-01-05T00:00 3,1,2024-01-05T09:00", "3 0 0")
		s.load(5, "id,v 1,B") // 09:00 in Tokyo
		s.points(map[string]string{"timestamp": "1A 1A 1B", "date": "1A 1B 1B"}[bounds])
		s.orders(9, "", "0 0 3")
	}
}

func TestSeveralDimensionsAndKeysWithNulls(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 1,A 2,K")
	shops := scd.Dimension{Name: "shops", Key: []string{"chain", "no"}, Sources: csv("chain,no,v x,,web x,1,mall")}
	_, err := s.w.Load(t.Context(), shops, scd.Options{At: day(1)})
	s.ok(err)
	s.fact.Key, s.fact.References = []string{"num", "line"}, append(s.fact.References,
		fact.Reference{Column: "payer_key", Dimension: s.dim, Match: []string{"payer"}},
		fact.Reference{Column: "shop_key", Dimension: shops, Match: []string{"c", "n"}, Unmatched: fact.UnmatchedUnknown})
	s.orders(9, "num,line,customer,payer,c,n,at 1,,1,2,x,,@2 1,1,2,1,y,,@2", "2 0 0")
	s.orders(9, "num,line,customer,payer,c,n,at 1,,1,1,x,1,@2", "0 1 0")
	shops.Sources = csv("chain,no,v y,,phone")
	_, err = s.w.Load(t.Context(), shops, scd.Options{At: day(20)})
	s.ok(err)
	s.rows(`select c.v, p.v, s.v from orders o join dim c using (dim_key) join dim p on p.dim_key = payer_key
		join shops s on shops_key = shop_key order by line`, "K|A|phone A|A|mall")
}

func TestManyBatchesWithRepeatedKeys(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 1,A")
	query := postgres.Source{Query: "select i % 20000 num, i % 7 customer, i, date '2024-01-02' at from generate_series(1, 25000) i"}
	s.fact.Sources = []source.Source{query}
	_, err := s.try(scd.Options{})
	s.fails(err, "differing rows for the key num=")
	query.OrderBy = []string{"i"}
	s.fact.Sources = []source.Source{query}
	for _, want := range []string{"20000 0", "0 0"} {
		r, err := s.try(scd.Options{})
		if s.ok(err); fmt.Sprint(r.New, r.Changed) != want {
			t.Errorf("got %+v, want %s", r.Counts, want)
		}
		s.rows("select count(*), min(i), count(distinct dim_key) from orders o join dim d using (dim_key) where d.id = customer::text", "20000|5001|7")
	}
}

func TestASourceThatReadsTheFactTableMayGainAColumn(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.load(1, "id,v 1,A")
	s.orders(9, "num,customer,at 0,1,@2", "1 0 0")
	s.fact.Sources = []source.Source{postgres.Source{Query: "select i num, customer, at, repeat('x', 1000) note from orders, generate_series(1, 20000) i"}}
	_, err := s.try(scd.Options{LockTimeout: 5 * time.Second})
	s.ok(err)
	s.rows("select count(*), count(note) from orders", "20001|20000")
}

func TestFewFactsSearchALargeDimension(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.dim.Sources = []source.Source{postgres.Source{Query: "select i id, 'A' v from generate_series(1, 3000) i"}}
	_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(1)})
	s.ok(err)
	s.load(5, "id,v 7,B")
	s.orders(9, "num,customer,at 1,7,@4 2,007,@5 3,5000,@5 4,8,@5", "4 0 0")
	s.points("7A 7B 5000 8A")
}

func TestADropFolderIsReadOnce(t *testing.T) {
	t.Parallel()
	s, dir := newStar(t, ""), t.TempDir()
	s.load(1, "id,v 1,A")
	s.fact.Sources = []source.Source{file.Folder{Source: file.Source{Path: filepath.Join(dir, "{date}.csv")}}}
	for i, counts := range []string{"1 0 0", "1 0 0"} {
		path := filepath.Join(dir, day(i+1).Format("2006-01-02.csv"))
		s.ok(os.WriteFile(path, fmt.Appendf(nil, "num,customer,at\n%d,1,2024-01-02\n", i), 0o600))
		s.ok(os.Chtimes(path, day(1), day(1)))
		s.orders(9, "", counts)
	}
	s.orders(9, "", "0 0 0")
	pgtest.Exec(t, s.url, "delete from orders")
	s.orders(9, "", "2 0 0")
}

func TestTwoDropFoldersMayHaveFilesOfOneName(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.load(1, "id,v 1,A")
	for num := range 2 {
		dir := t.TempDir()
		path := filepath.Join(dir, "2024-01-01.csv")
		s.ok(os.WriteFile(path, fmt.Appendf(nil, "num,customer,at\n%d,1,2024-01-02\n", num), 0o600))
		s.ok(os.Chtimes(path, day(1), day(1)))
		folder := file.Folder{Source: file.Source{Path: filepath.Join(dir, "{date}.csv")}}
		s.fact.Sources = append(s.fact.Sources, folder)
	}
	s.orders(9, "", "2 0 0")
	s.orders(9, "", "0 0 0")
}

func TestWrongFacts(t *testing.T) {
	t.Parallel()
	s := newStar(t, "")
	s.dim.Columns = []scd.Column{{Name: "id", Type: "integer"}}
	s.load(1, "id,v 1,A")
	good := s.fact
	for want, change := range map[string]func(f *fact.Fact){
		"dimensions.dim_key.match: the key of dim is [id]": func(f *fact.Fact) { f.References[0].Match = nil },
		"dimensions.dim_key.unmatched":                     func(f *fact.Fact) { f.References[0].Unmatched = "skip" },
		"needs a column of its own":                        func(f *fact.Fact) { f.References[0].Column = "customer" },
		"must be stored":                                   func(f *fact.Fact) { f.Exclude = []string{"customer"} },
		"has no column nope":                               func(f *fact.Fact) { f.At = "nope" },
		"is the table of a dimension":                      func(f *fact.Fact) { f.Table = "dim" },
		"cannot be compared":                               func(f *fact.Fact) { f.Columns = []fact.Column{{Name: "customer", Type: "date"}} },
		"`at` is NULL":                                     func(f *fact.Fact) { f.Sources = csv("num,customer,at 1,1,") },
		"which dimload fills in itself":                    func(f *fact.Fact) { f.Sources = csv("num,customer,at,dim_key") },
	} {
		s.fact = good
		s.fact.Sources, s.fact.References = csv("num,customer,at 1,1,@2"), slices.Clone(good.References)
		change(&s.fact)
		_, err := s.try(scd.Options{})
		s.fails(err, want)
	}
}
