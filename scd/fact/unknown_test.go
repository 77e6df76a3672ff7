package fact_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
)

func TestAnOwnUnknownRowIsNotClosedAsMissing(t *testing.T) {
	s := newStar(t, fact.UnmatchedUnknown)
	s.dim.Missing = scd.MissingClose
	pgtest.Query(t, s.url, "create table dim (dim_key bigint primary key, id text not null, v text not null, checksum text, start_date timestamp, end_date timestamp)")
	pgtest.Query(t, s.url, "insert into dim values (0, 'none', 'Unknown', null, '1900-01-01', '9999-12-31')")
	const active = "select v from dim where end_date = '9999-12-31' order by dim_key"
	s.load(2, "id,v 1,A")
	s.orders(2, "num,customer,at 1,9,@2", "1 0 0")
	s.load(3, "id,v 1,A")
	s.load(1, "id,v 1,A")
	s.rows(active, "Unknown A")
	s.rows("select dim_key from orders", "0")

	// If a source has its key, it keeps its history like any other.
	s.load(4, "id,v 1,A none,Nobody")
	s.rows("select v from dim where id = 'none' order by start_date", "Unknown Nobody")
}

func TestThePreviewOfAnUndoThatWouldStrandFactsFails(t *testing.T) {
	s := newStar(t, fact.UnmatchedError)
	preview := func() error {
		_, err := s.w.Undo(t.Context(), s.dim, scd.UndoOptions{Confirm: func(scd.Undone) bool { return false }})
		return err
	}
	s.load(1, "id,v 1,A")
	s.load(2, "id,v 1,B 2,C")
	s.orders(3, "num,customer,at 1,1,@3", "1 0 0")
	s.ok(preview())
	s.orders(3, "num,customer,at 2,2,@3", "1 0 0")
	_, undoErr := s.w.Undo(t.Context(), s.dim, scd.UndoOptions{})
	for _, err := range []error{preview(), undoErr} {
		s.fails(err, "no version left (such as id=2);")
		var forLogs interface{ Redacted() string }
		if !errors.As(err, &forLogs) || strings.Contains(forLogs.Redacted(), "id=2") {
			t.Errorf("a log would quote the key of: %v", err)
		}
	}
}

func TestARowZeroThatASourceHasShownIsNotTheUnknownRow(t *testing.T) {
	s := newStar(t, fact.UnmatchedUnknown)
	pgtest.Exec(t, s.url, `create table dim (dim_key bigint, id text, v text, start_date timestamp, end_date timestamp);
		insert into dim values (0, '1', 'A', '2024-01-01', '9999-12-31')`)
	s.load(2, "id,v 1,A 2,A")
	s.orders(2, "num,customer,at 1,1,@2", "1 0 0")
	s.fact.Sources = csv("num,customer,at 2,9,@2")
	_, err := s.try(scd.Options{})
	s.fails(err, "surrogate key 0")
}

func TestADeleteThatMeetsAPlaceholderStillCounts(t *testing.T) {
	s := newStar(t, fact.UnmatchedInfer)
	s.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	s.load(1, "id,v,op 2,A,U")
	s.orders(7, "num,customer,at 1,1,@6", "1 0 0")
	s.load(9, "id,v,op 1,,D")
	s.load(5, "id,v,op 1,A,U")
	s.rows("select concat(v, start_date::date, end_date::date) from dim where id = '1'", "A2024-01-052024-01-09")
}

func TestAPlaceholderGetsANewFlag(t *testing.T) {
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 2,A")
	s.orders(7, "num,customer,at 1,1,@6", "1 0 0")
	s.dim.Meta.CurrentFlag = "cur"
	s.load(8, "id,v 2,A")
	s.rows("select cur from dim", "t t")
}

func TestAKeyArrivesBesideFactsThatItsTypeCannotHold(t *testing.T) {
	t.Parallel()
	for kind, other := range map[string]string{"text": "x", "bigint": "9000000000", "numeric": "7.4"} {
		s := newStar(t, "unknown")
		s.dim.Columns = []scd.Column{{Name: "id", Type: "integer"}}
		s.fact.Columns = []scd.Column{{Name: "customer", Type: kind}}
		s.load(1, "id,v 1,A")
		s.orders(9, "num,customer,at 1,007,@5 2,"+other+",@5", "2 0 0")
		s.load(2, "id,v 7,B")
		s.points("7B ?")
	}
}

func TestALateSnapshotDoesNotTakeAPlaceholdersStartForASighting(t *testing.T) {
	for _, late := range []int{1, 2} {
		s := newStar(t, fact.UnmatchedInfer)
		s.dim.Missing = scd.MissingClose
		s.dim.Late, s.dim.MaxMissing = scd.LateSplice, "100%"
		s.load(3, "id,v 2,A")
		s.orders(5, "num,customer,at 1,1,@1", "1 0 0")
		s.load(9, "id,v 1,A 2,A")
		s.load(late, "id,v 1,A 2,A")
		s.rows("select concat(start_date::date, '/', end_date::date) from dim where id = '1' order by 1",
			"2024-01-01/2024-01-03 2024-01-09/9999-12-31")
	}
}
