package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// uncoveredSQL goes back through the events of each key in $2, and leaps over those that one covers.
const uncoveredSQL = `
	with recursive found as (
		select u.n, e.* from unnest($2::text[]) with ordinality u (key, n), lateral (
			select * from dimload.events where table_id = $1 and key = u.key order by id desc limit 1) e
		where exists (select from dimload.events where table_id = $1 order by key limit 1 offset 0)
		union all
		select later.n, e.* from found later, lateral (
			select * from dimload.events where table_id = $1 and key = later.key
				and id < coalesce(later.covers, later.id) order by id desc limit 1) e)
	select ` + eventColumns + `, covers from found`

// EventsIn returns a Table that reads events in another transaction. It is nil if that would not show the same
// of the keys that the run has yet to write.
func (t *Table) EventsIn(tx pgx.Tx) *Table {
	if t.respelled || t.respelling != nil {
		return nil
	}
	return &Table{ID: t.ID, State: State{LastEvent: t.State.LastEvent}, tx: tx, version: t.version}
}

// UncoveredEvents is Events without those that a later one covers. A key that is
// updated all day, and gets no new version, thus costs each run as little as the first.
func (t *Table) UncoveredEvents(ctx context.Context, keys *pg.Array, f func(key int, e history.Event)) error {
	if t.version < mergeVersion || t.respelling != nil {
		return t.EventsAsStored(ctx, keys, f)
	}
	return t.scanEvents(ctx, uncoveredSQL, keys, f)
}
