package target

import (
	"fmt"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Table is a dimension table as a run uses it. Columns that the Catalog lacks
// read as NULL until Changes has added them.
type Table struct {
	*Catalog
	// Values are the columns of a version's values. The first Keys are the natural key.
	Values []history.Column
	Keys   int

	// The bookkeeping columns. Checksum is "" if there is none, and so is
	// UpdatedAt, which repeats the start as dbt_updated_at does.
	SurrogateKey, Start, End row.Column
	Checksum, UpdatedAt      string
	// Descending means that the surrogate keys count down. IDs always grow, so each is then its key negated.
	Descending bool
	// WallClock is the zone whose wall clock the bounds are on, or nil if they are in UTC or are dates.
	WallClock *time.Location
	// OpenEnds are the ends that mean active, of which the first is written.
	// None means NULL.
	OpenEnds []string

	// Clear has the masked columns whose stored values are not masked yet. They read as if they were, under MaskKey.
	Clear   []mask.Column
	MaskKey mask.Key

	// Ledger is the table's ID in the ledger, or 0. It numbers the rows if the
	// surrogate key is not an integer.
	Ledger int32
}

// Numbered reports whether the surrogate key is itself a version's ID.
func (t *Table) Numbered() bool { return IsNumber(t.SurrogateKey.Type) }

// DescribeKey returns the natural key at the start of some values for a message, as in "id=7".
func (t *Table) DescribeKey(values row.Row) string {
	parts := make([]string, t.Keys)
	for i := range parts {
		parts[i] = t.Values[i].Name + "=" + values[i].String()
	}
	return strings.Join(parts, ", ")
}

// Indexed reports whether versions can be found without a scan, by ID and by key.
func (t *Table) Indexed() bool {
	if !t.Exists() {
		return true
	}
	for _, c := range t.Values[:t.Keys] {
		if stored := t.Column(c.Name); stored != nil && stored.Indexed {
			return t.Column(t.SurrogateKey.Name).Indexed
		}
	}
	return false
}

// ActiveSQL returns the condition for an active version of the table aliased t.
// The open end is a literal, or the planner could not use a partial index.
func (t *Table) ActiveSQL() string {
	end := "t." + pg.Quote(t.End.Name)
	if len(t.OpenEnds) == 0 {
		return end + " is null"
	}
	terms := make([]string, len(t.OpenEnds))
	for i, open := range t.OpenEnds {
		terms[i] = end + " = " + pg.Literal(open)
	}
	return "(" + strings.Join(terms, " or ") + ")"
}

// fromSQL names the table as t, with its rows' numbers if it needs them.
func (t *Table) fromSQL() string {
	if t.Numbered() || t.Ledger == 0 {
		return t.SQL() + " t"
	}
	return fmt.Sprintf("%s t left join dimload.handles h on h.table_id = %d and h.handle = t.%s::text",
		t.SQL(), t.Ledger, pg.Quote(t.SurrogateKey.Name))
}

// idSQL returns a version's ID. A run that only reads makes one up for a row
// that has no number yet.
func (t *Table) idSQL() string {
	key := "t." + pg.Quote(t.SurrogateKey.Name)
	if t.Descending {
		return "-" + key + "::bigint"
	}
	if t.Numbered() {
		return key + "::bigint"
	}
	madeUp := "(hashtextextended(" + key + "::text, 0) | (-1::bigint << 63))"
	if t.Ledger == 0 {
		return madeUp
	}
	return "coalesce(h.id, " + madeUp + ")"
}

func (t *Table) startSQL(since row.Time) string {
	start := "t." + pg.Quote(t.Start.Name) + "::timestamp"
	if since == history.Never {
		return start
	}
	return "case when " + start + " >= " + pg.Literal(since.String()) + " then " + start + " end"
}

func (t *Table) valueSQL(name string) string {
	if t.Column(name) == nil {
		return "null"
	}
	return "t." + pg.Quote(name)
}

// equalsSQL compares a column with a value that has been cast to its typeSQL.
func (t *Table) equalsSQL(c row.Column, value string) string {
	return t.equalityOf(c).SQL(t.valueSQL(c.Name), value)
}

func (t *Table) equalityOf(c row.Column) pg.Equality {
	if stored := t.storedAs(c); stored != nil {
		return t.equalities[stored.typeOID]
	}
	return pg.Equality{}
}

// typeSQL returns the type to cast a column's values to.
func (t *Table) typeSQL(c row.Column) string {
	if stored := t.storedAs(c); stored != nil {
		return stored.Declared
	}
	return c.Type.String()
}

// storedAs returns the table's column of a name, or nil if it lacks that or has it in another type.
func (t *Table) storedAs(c row.Column) *Column {
	if stored := t.Column(c.Name); stored != nil && stored.Type == c.Type {
		return stored
	}
	return nil
}

// appendEnd appends an end as the table spells it. It returns nil for NULL.
func (t *Table) appendEnd(dst []byte, end row.Time) row.Value {
	switch {
	case end != history.Open:
		return end.Append(dst)
	case len(t.OpenEnds) == 0:
		return nil
	}
	return append(dst, t.OpenEnds[0]...)
}
