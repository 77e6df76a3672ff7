package target

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// updates groups versions by the columns that change, one statement to a group.
type updates struct {
	groups map[string]*updateGroup
	// shape is the version's turn, by which its group sorts,
	// then 1 for each of the start, the end, the checksum and the values that changes.
	shape []byte
}

type updateGroup struct {
	rows    int64
	keys    pg.Array
	columns []updateColumn
}

type updateColumn struct {
	row.Column
	values pg.Array
	first  row.Value
	varies bool
}

// Update notes how a version changes.
func (w *Writer) Update(old, v *history.Version) {
	t, u := w.table, &w.updates
	u.shape = append(u.shape[:0], turn(old, v),
		mark(v.Start != old.Start), mark(v.End != old.End), mark(v.Sum != old.Sum && t.Checksum != ""))
	for i := range v.Values {
		u.shape = append(u.shape, mark(!v.Values[i].Equal(old.Values[i])))
	}
	if !slices.Contains(u.shape[1:], 1) {
		return
	}
	w.renumbering.note(w, old, v)
	w.readBack.expect(t, v, true)
	group := u.groups[string(u.shape)]
	if group == nil {
		group = new(updateGroup)
		if u.groups == nil {
			u.groups = map[string]*updateGroup{}
		}
		u.groups[string(u.shape)] = group
	}
	w.addKey(&group.keys, v.ID)
	n := 0
	for i, changed := range u.shape[1:] {
		if changed == 0 {
			continue
		}
		switch i {
		case 0:
			group.set(n, t.Start, v.Start.Append(w.scratch))
		case 1:
			group.set(n, t.End, t.appendEnd(w.scratch, v.End))
		case 2:
			group.set(n, t.Column(t.Checksum).Column, hex.AppendEncode(w.scratch, v.Sum[:]))
		default:
			group.set(n, t.Values[i-3].Column, v.Values[i-3])
		}
		n++
	}
	group.rows++
}

// turn orders updates, so that no unique index or exclusion constraint sees two versions at once.
// Versions that only give up time go first, and one that becomes active goes last.
func turn(old, v *history.Version) byte {
	switch {
	case v.End == history.Open && old.End != history.Open:
		return 2
	case v.Start < old.Start || v.End > old.End:
		return 1
	}
	return 0
}

func mark(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func (g *updateGroup) set(n int, column row.Column, v row.Value) {
	if g.rows == 0 {
		g.columns = append(g.columns, updateColumn{Column: column, first: slices.Clone(v)})
	}
	c := &g.columns[n]
	c.varies = c.varies || !v.Equal(c.first)
	c.values.Add(v)
}

func (u *updates) inOrder() (groups []*updateGroup) {
	for _, shape := range slices.Sorted(maps.Keys(u.groups)) {
		groups = append(groups, u.groups[shape])
	}
	return groups
}

// statement passes a value that all rows share once, and the others as arrays.
func (g *updateGroup) statement(t *Table) (sql string, params [][]byte) {
	params = [][]byte{g.keys.Param()}
	key, keys := t.valueSQL(t.SurrogateKey.Name), "$1::"+t.SurrogateKey.Type.String()+"[]"
	var sets []string
	arrays, names, typed := keys, "id", "id"
	for i := range g.columns {
		c := &g.columns[i]
		value, cast := fmt.Sprintf("u.v%d", i), "::"+t.typeSQL(c.Column)
		if c.varies {
			params = append(params, c.values.Param())
			arrays, names = arrays+", "+param(params)+"::text[]", names+", "+value[2:]
			typed += ", " + value + cast
		} else {
			params = append(params, c.first)
			value = param(params) + cast
		}
		sets = append(sets, pg.Quote(c.Name)+" = "+value)
	}
	sql = "update " + t.SQL() + " t set " + strings.Join(sets, ", ")
	if arrays == keys {
		return sql + " where " + key + " = any(" + keys + ")", params
	}
	rows := t.castRowsSQL(typed, "unnest("+arrays+") u ("+names+")")
	return sql + " from " + rows + " where " + key + " = u.id", params
}

// castRowsSQL returns the subquery u, for a statement that changes the table and must cast the rows that it joins.
// Citus lets no worker do a cast that depends on the session, so there the offset has the coordinator do them.
func (c *Catalog) castRowsSQL(list, from string) string {
	if c.OnCitus {
		from += " offset 0"
	}
	return "(select " + list + " from " + from + ") u"
}
