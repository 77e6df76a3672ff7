package capture

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/slot"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Table is a source's table, open in a snapshot.
type Table struct {
	// Rows yields all of its rows. Closing it ends Tx.
	Rows         source.Reader
	Tx           pgx.Tx
	Relation     pg.Relation
	UnlimitedWAL bool
	// Request is what it was opened for.
	Request source.Request
}

// described is a Table, and what its server says of it.
type described struct {
	Table
	*slot.Source
	// target identifies the target.
	target  string
	columns []row.Column
	// wanted names the columns that are read. key has the positions of those that the key is made from.
	wanted []string
	key    []int
	// identity has the positions of the columns that tell rows apart, or is nil if not all of them are read.
	identity []int
	// equalities has those of the columns' types, from the first scan on.
	equalities map[uint32]pg.Equality
}

// describe refuses a table that cannot be captured, or that capture would harm.
func describe(ctx context.Context, t Table, target pgx.Tx) (*described, error) {
	identity, err := ledger.TargetIdentity(ctx, target)
	if err != nil {
		return nil, err
	}
	d := &described{Table: t, target: identity, columns: t.Rows.Info().Columns}
	if d.Source, err = slot.Inspect(ctx, t.Tx, t.Relation, identity); err != nil {
		return nil, err
	}
	needs := slot.Needs{UnlimitedWAL: t.UnlimitedWAL}
	for _, names := range t.Request.Key {
		at := slices.IndexFunc(names, func(name string) bool { return row.Index(d.columns, name) >= 0 })
		if at >= 0 {
			d.key = append(d.key, row.Index(d.columns, names[at]))
			needs.Key = append(needs.Key, d.columns[d.key[len(d.key)-1]].Name)
		}
	}
	for _, c := range d.columns {
		if !t.Request.Skips(d.columns, c.Name) {
			d.wanted = append(d.wanted, c.Name)
		}
	}
	needs.Wanted = d.wanted
	if err := d.Check(needs); err != nil {
		return nil, err
	}
	if len(slot.Lacking(d.RowIdentity(), d.wanted)) == 0 {
		for _, name := range d.RowIdentity() {
			at := slices.IndexFunc(d.columns, func(c row.Column) bool { return c.Name == name })
			d.identity = append(d.identity, at)
		}
	}
	return d, nil
}

// keyIsUnique reports whether no two rows can share a key, even within a statement.
func (d *described) keyIsUnique() bool {
	outsideKey := func(at int) bool { return !slices.Contains(d.key, at) }
	return d.identity != nil && !slices.ContainsFunc(d.identity, outsideKey)
}

// indexIsWithinKey reports whether no two rows can share a key once their transactions have ended.
func (d *described) indexIsWithinKey() bool {
	outsideKey := func(name string) bool { return !slices.Contains(d.key, row.Index(d.columns, name)) }
	withinKey := func(index []string) bool { return !slices.ContainsFunc(index, outsideKey) }
	return d.keyIsUnique() || slices.ContainsFunc(d.Rows.Info().Unique, withinKey)
}

// source returns the database, for work outside the snapshot.
func (d *described) source() *pg.Database { return reach(d.Tx.Conn().Config()) }

// state returns what to remember of the table and the snapshot.
func (d *described) state() ledger.CaptureState {
	config := d.Tx.Conn().Config()
	state := ledger.CaptureState{
		Address: fmt.Sprintf("%s:%d", config.Host, config.Port),
		Table:   d.Relation.OID, Publication: d.Publication.OID, Entry: d.Publication.Entry,
		Snapshot: d.Snapshot, Until: d.End, Columns: d.Columns, Wanted: d.wanted,
	}
	for _, c := range d.columns {
		state.Types = append(state.Types, c.Type)
	}
	return state
}

// gapSince says why the log cannot take a table on from a position, or returns "".
func (d *described) gapSince(c *ledger.Capture) string {
	switch {
	case c.Slot != d.Name:
		return "the target or the source is another database than the one that the slot " + c.Slot + " was made for"
	case c.System != d.System || c.Until > d.End:
		return "the source's server has been restored, or is another one than the slot " + c.Slot + " was made on"
	case !d.Slot.Exists:
		return "the replication slot " + d.Name + " was gone"
	case !d.Slot.Usable():
		return "the server had given up the replication slot " + d.Name + ", as it does past max_slot_wal_keep_size"
	case d.Slot.Confirmed > c.LSN:
		return d.aheadOfTable()
	case c.Table != d.Relation.OID:
		return "the source's table is another one than the slot " + d.Name + " had the changes of"
	case c.Publication != d.Publication.OID || c.Entry != d.Publication.Entry || !d.Publication.HasTable:
		return "the publication of the slot " + d.Name + " did not have the table all the time"
	}
	return ""
}

func (d *described) aheadOfTable() string {
	return "the replication slot " + d.Name + " was ahead of the table, " +
		"as it is once the target is restored, or another table has made a lost slot again"
}

// keep names the columns to take from the log: those that are read, also by the names that they had at the last load.
func (d *described) keep(last *ledger.Capture) []string {
	keep := slices.Clone(d.wanted)
	for _, c := range d.Columns {
		was := numbered(last.Columns, c.Number)
		if was >= 0 && slices.Contains(d.wanted, c.Name) && !hasName(d.Columns, last.Columns[was].Name) {
			keep = append(keep, last.Columns[was].Name)
		}
	}
	return keep
}

func numbered(columns []slot.Column, number int16) int {
	return slices.IndexFunc(columns, func(c slot.Column) bool { return c.Number == number })
}

func hasName(columns []slot.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c slot.Column) bool { return c.Name == name })
}

// place returns the position now of each value that a shape keeps, or -1. If the shape's
// changes cannot be read as rows of the table as it is now, it says why.
func (d *described) place(s shape, last *ledger.Capture) (places []int, obstacle string) {
	places = slices.Repeat([]int{-1}, len(s.kept))
	for at, c := range d.Columns {
		if !slices.Contains(d.wanted, c.Name) {
			continue
		}
		was, former := numbered(last.Columns, c.Number), c
		if was >= 0 {
			former = last.Columns[was]
		}
		isNew, renamed := was < 0, former.Name != c.Name
		if (isNew || renamed) && hasName(last.Columns, c.Name) || renamed && hasName(d.Columns, former.Name) {
			return nil, "the name of the source's column " + c.Name + " was another column's"
		}
		kept := slices.IndexFunc(s.kept, func(i int) bool {
			name := s.relation.Columns[i].Name
			return name == c.Name || name == former.Name
		})
		isKey := slices.Contains(d.key, at)
		if kept < 0 && isNew && !isKey {
			continue // the change is from before the column
		}
		if kept < 0 {
			return nil, "the log lacks the source's column " + c.Name
		}
		const partOfIdentity = 1
		logged := s.relation.Columns[s.kept[kept]]
		widened := !isNew && logged.DataType == former.Type && last.Types[was].Widens(d.columns[at].Type)
		switch {
		case logged.DataType != c.Type && !widened:
			return nil, "the source's column " + c.Name + " has changed its type"
		case isKey && logged.Flags&partOfIdentity == 0:
			return nil, "the source's replica identity did not have the key all the time"
		}
		places[kept] = at
	}
	return places, ""
}
