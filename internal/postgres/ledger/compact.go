package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// KindCompact is the kind of the runs that merge equal versions.
const KindCompact = "compact"

// RecordMerges makes every load that saw a merged version list the one that it went into. It sorts merges.
func (t *Table) RecordMerges(ctx context.Context, merges []history.Merge) error {
	slices.SortFunc(merges, func(a, b history.Merge) int { return cmp.Compare(a.From, b.From) })
	r := &relister{merges: merges, concerned: roaring64.New()}
	for _, merge := range merges {
		r.concerned.Add(uint64(merge.From))
		r.concerned.Add(uint64(merge.Into))
	}
	rows, _ := t.tx.Query(ctx, `select id, chain from dimload.observations
		where table_id = $1 and versions is not null order by chain, id`, t.ID)
	loads, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ ID, Chain int64 }])
	if err != nil {
		return pg.Explain(err)
	}
	for i, load := range loads {
		if i == 0 || load.Chain != loads[i-1].Chain {
			r.listed, r.members = roaring64.New(), map[int64]int32{}
		}
		if err := t.relistLoad(ctx, load.ID, r); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) relistLoad(ctx context.Context, id int64, r *relister) error {
	var stored []byte
	err := t.tx.QueryRow(ctx, "select versions from dimload.observations where table_id = $1 and id = $2", t.ID, id).Scan(&stored)
	if err != nil {
		return pg.Explain(err)
	}
	difference, err := decode(stored)
	if err != nil || !difference.Intersects(r.concerned) {
		return err
	}
	_, err = t.tx.Exec(ctx, "update dimload.observations set versions = $3 where table_id = $1 and id = $2",
		t.ID, id, encode(r.rewrite(difference)))
	return pg.Explain(err)
}

// relister rewrites the differences of one chain of loads after another.
type relister struct {
	merges    []history.Merge
	concerned *roaring64.Bitmap
	// listed has the concerned versions that the chain's last load saw, and members counts them by the one that stays.
	listed  *roaring64.Bitmap
	members map[int64]int32
}

// rewrite returns the next load's difference. A version that stays is listed while any of its members is.
func (r *relister) rewrite(difference *roaring64.Bitmap) *roaring64.Bitmap {
	rewritten := roaring64.AndNot(difference, r.concerned)
	for id := range roaring64.Values(roaring64.And(difference, r.concerned)) {
		into := r.survivorOf(int64(id))
		wasListed := r.members[into] > 0
		if r.listed.CheckedAdd(id) {
			r.members[into]++
		} else {
			r.listed.Remove(id)
			r.members[into]--
		}
		if isListed := r.members[into] > 0; isListed != wasListed && !rewritten.CheckedAdd(uint64(into)) {
			rewritten.Remove(uint64(into))
		}
	}
	return rewritten
}

func (r *relister) survivorOf(id int64) int64 {
	i, merged := slices.BinarySearchFunc(r.merges, id, func(m history.Merge, id int64) int { return cmp.Compare(m.From, id) })
	if merged {
		return r.merges[i].Into
	}
	return id
}

const repointImagesSQL = `
	with cells as (
		select i.ctid as place, n, cell, to_id
		from dimload.images i cross join jsonb_array_elements(i.cells) with ordinality c (cell, n)
			left join unnest($2::bigint[], $3::bigint[]) renamed (from_id, to_id)
				on (cell ->> 'version')::bigint = from_id and cell ->> 'column' = any($4)
		where i.table_id = $1),
	repointed as (
		select place, jsonb_agg(coalesce(jsonb_set(cell, '{version}', to_jsonb(to_id)), cell) order by n) as cells
		from cells group by place having count(to_id) > 0)
	update dimload.images i set cells = repointed.cells from repointed where i.ctid = place`

// RepointImages gives each version that stays the earlier values, in some columns, of the last one that it has absorbed.
// Its own go to that one, where nothing looks for them. Each key's merges are in order of time.
func (t *Table) RepointImages(ctx context.Context, merges []history.Merge, columns []string) error {
	if len(merges) == 0 || len(columns) == 0 {
		return nil
	}
	var old, renamed []int64
	for i, merge := range merges {
		if i+1 == len(merges) || merges[i+1].Into != merge.Into {
			old, renamed = append(old, merge.From, merge.Into), append(renamed, merge.Into, merge.From)
		}
	}
	_, err := t.tx.Exec(ctx, repointImagesSQL, t.ID, old, renamed, columns)
	return pg.Explain(err)
}

// StillUndoable returns the IDs of the loads and repairs that an undo can take back, oldest first.
func (t *Table) StillUndoable(ctx context.Context) ([]int64, error) {
	if t.ID == 0 {
		return nil, nil
	}
	rows, _ := t.tx.Query(ctx, `select id from dimload.runs where table_id = $1 and id > $2 and status = 'ok'
		and undone_by is null and kind in (`+loadKindsSQL+`, $3) order by id`,
		t.ID, max(t.State.ResetAfter, t.State.CompactedBy), KindRepair)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	return ids, pg.Explain(err)
}
