package reference

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Repoint moves the facts, after the run has written its versions.
func (t *Tracker) Repoint(ctx context.Context, d *Dimension) error {
	if t == nil || t.count == 0 {
		return nil
	}
	defer t.Reset()
	r, err := t.newRepointer(d)
	if err != nil {
		return err
	}
	if err := r.survey(ctx); err != nil {
		return err
	}

	// Each batch of keys costs a pass over the facts.
	var changes []change
	versions := 0
	err = t.changed.Each(func(record []byte, _ spill.Place) error {
		c := t.read(record, d)
		if len(c.deleted) == 0 && r.movesNoFact(c.since, c.keptStart) {
			return nil
		}
		changes = append(changes, c)
		versions += len(c.fates)
		if len(changes) < d.Run.Memory.BatchRows() && versions < 2*d.Run.Memory.BatchRows() {
			return nil
		}
		err := r.repoint(ctx, changes)
		changes, versions = changes[:0], 0
		return err
	})
	if err != nil {
		return err
	}
	return r.repoint(ctx, changes)
}

// repointer moves the facts of the keys that a Tracker has noted.
type repointer struct {
	tracker   *Tracker
	dimension *Dimension
	// newest is no earlier than the time of any fact that a change can concern.
	newest row.Time
	// waitingOn has the surrogate keys whose facts may belong to any key, such as the unknown row's, or is nil.
	waitingOn *pg.Array
	// pointers is nil until facts must move. Their tables are locked then.
	pointers []*pointer
}

func (t *Tracker) newRepointer(d *Dimension) (_ *repointer, err error) {
	d.Zone, err = time.LoadLocation(t.references[0].Zone)
	return &repointer{tracker: t, dimension: d}, err
}

// survey learns how late the facts reach, and whether any can be waiting for a key.
// The ledger knows only dimload's own facts, so the tables are asked about others.
func (r *repointer) survey(ctx context.Context) error {
	d, tx := r.dimension, r.dimension.Run.Tx
	pointers, err := find(ctx, tx, d.Table, r.tracker.references, false)
	if err != nil {
		return err
	}
	r.newest = history.Never
	for _, p := range pointers {
		newest, err := p.Newest(ctx, tx, d.instant(r.tracker.earliest))
		if err != nil {
			return err
		}
		r.newest = max(r.newest, newest)
	}
	exists, err := d.HasUnknown(ctx)
	if exists {
		r.waitingOn = new(pg.Array)
		r.waitingOn.Add(d.surrogateKey(history.UnknownID))
	}
	return err
}

// movesNoFact reports that all facts are earlier than a change, and that so is
// the start of a version for them to stay with. That is the ordinary load.
func (r *repointer) movesNoFact(since, keptStart row.Time) bool {
	return since > r.newest && keptStart < since
}

func (r *repointer) repoint(ctx context.Context, changes []change) error {
	to, err := r.relocate(ctx, changes)
	if err != nil || to.moves.Len() == 0 && len(to.arrived) == 0 && len(to.gone) == 0 && to.withdrawn == nil {
		return err
	}
	if r.pointers == nil {
		if r.pointers, err = find(ctx, r.dimension.Run.Tx, r.dimension.Table, r.tracker.references, true); err != nil {
			return err
		}
	}
	for _, p := range r.pointers {
		if err := r.apply(ctx, p, to); err != nil {
			return err
		}
	}
	if err := r.provideForOrphans(ctx, to.gone); err != nil || !r.tracker.constrained {
		return err
	}
	return r.dimension.Table.Remove(ctx, r.dimension.Run.Tx, deletedBy(changes))
}

func deletedBy(changes []change) *pg.Array {
	var deleted pg.Array
	for _, c := range changes {
		for _, surrogateKey := range c.deleted {
			deleted.Add(surrogateKey)
		}
	}
	return &deleted
}

func (r *repointer) apply(ctx context.Context, p *pointer, to *relocation) (err error) {
	tx := r.dimension.Run.Tx
	var adopted, moved int64
	if len(to.arrived) > 0 && p.reference.Match != nil {
		if adopted, err = r.adopt(ctx, p, to.arrived); err != nil {
			return err
		}
	}
	if to.moves.Len() > 0 {
		if moved, err = p.Move(ctx, tx, &to.moves); err != nil {
			return err
		}
	}
	if adopted+moved > 0 {
		zerolog.Ctx(ctx).Info().Stringer("column", p).
			Int64("moved", moved).Int64("no_longer_unknown", adopted).Msg("repointed facts")
	}
	if to.withdrawn == nil {
		return nil
	}
	return r.detachWithdrawn(ctx, p, to.withdrawn)
}
