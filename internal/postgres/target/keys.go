package target

import (
	"fmt"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Keys is a list of natural keys to search by. IS NOT DISTINCT FROM cannot use
// an index, so they are grouped by which of their parts are NULL.
type Keys struct {
	groups  map[string]*keyGroup
	pattern []byte
}

type keyGroup struct {
	tags  pg.Array
	parts []pg.Array
}

// Add appends a key, with a tag by which to know its rows.
func (k *Keys) Add(tag int, key row.Row) {
	k.pattern = k.pattern[:0]
	for _, v := range key {
		if v == nil {
			k.pattern = append(k.pattern, 'n')
		} else {
			k.pattern = append(k.pattern, '-')
		}
	}
	group := k.groups[string(k.pattern)]
	if group == nil {
		group = &keyGroup{parts: make([]pg.Array, len(key))}
		if k.groups == nil {
			k.groups = map[string]*keyGroup{}
		}
		k.groups[string(k.pattern)] = group
	}
	group.tags.AddInt(int64(tag))
	for i, v := range key {
		group.parts[i].Add(v)
	}
}

// each calls f, for each group, with a join of the table t to the keys u, whose tag is u.n.
func (k *Keys) each(t *Table, f func(join string, params [][]byte) error) error {
	return k.groupwise(t, func(keys, on string, params [][]byte) error { return f(" join "+keys+" on "+on, params) })
}

// groupwise is each with the join in its two parts.
func (k *Keys) groupwise(t *Table, f func(keys, on string, params [][]byte) error) error {
	for pattern, group := range k.groups {
		params, terms := [][]byte{group.tags.Param()}, []string{}
		arrays, names, typed := "$1::bigint[]", "n", "n"
		for i, c := range t.Values[:t.Keys] {
			if pattern[i] == 'n' {
				terms = append(terms, pg.IsNullSQL(t.valueSQL(c.Name), c.Type))
				continue
			}
			params = append(params, group.parts[i].Param())
			arrays += fmt.Sprintf(", $%d::text[]", len(params))
			names += fmt.Sprintf(", k%d", i)
			typed += fmt.Sprintf(", k%d::%s", i, t.typeSQL(c.Column))
			terms = append(terms, t.equalsSQL(c.Column, fmt.Sprint("u.k", i)))
		}
		keys := t.castRowsSQL(typed, fmt.Sprintf("unnest(%s) u (%s)", arrays, names))
		if err := f(keys, strings.Join(terms, " and "), params); err != nil {
			return err
		}
	}
	return nil
}
