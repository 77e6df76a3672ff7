package facts

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// referenced is a dimension that one or more pointers point to.
type referenced struct {
	name             string
	held             *run.Table
	surrogateKeyType row.Type

	// These stay nil in a dry run before the dimension's first load.
	layout   *schema.Layout
	key      []row.Column
	store    *dimension.Store
	versions *reference.Dimension
	index    *reference.Index

	// A dry run takes as many keys as arriving to be among those that the
	// dimension's own load would add. It has met those in awaited.
	arriving int64
	awaited  map[string]bool

	text []byte
}

func openReferenced(
	ctx context.Context, r *run.Run, held *run.Table, d *scdtype.Dimension, zone *time.Location, o scdtype.Options,
) (*referenced, error) {
	opened := &referenced{name: d.Name, held: held, awaited: map[string]bool{}}
	if o.DryRun {
		opened.arriving = o.Arriving[d.Name]
	}
	settings := schema.OfDimension(d)
	if o.DryRun && !held.Catalog.Exists() {
		opened.surrogateKeyType = settings.SurrogateKeyType()
		return opened, nil
	}

	layout, err := r.StoredLayout(ctx, held, settings, schema.Edit)
	if err != nil {
		return nil, fmt.Errorf("dimension %s: %w", d.Name, err)
	}
	opened.layout, opened.key = layout, layout.SourcedColumns()[:layout.Table.Keys]
	opened.surrogateKeyType = layout.Table.SurrogateKey.Type
	if opened.store, err = dimension.Open(ctx, r, held, layout); err != nil {
		return nil, err
	}
	opened.versions = opened.store.ForFacts()
	opened.versions.Zone = zone
	opened.index = opened.versions.NewIndex(indexCapacity(r))
	if err := opened.versions.ReadWithdrawn(ctx); err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

// spoolBytes is what a spool's buffers take from the memory for caches.
const spoolBytes = 12 << 20

// indexCapacity returns how many versions each dimension's index may hold.
func indexCapacity(r *run.Run) int64 {
	caches := r.Memory.CacheBytes()
	indexes := max(caches-spoolBytes, caches/4)
	return indexes / run.KeyBytes / int64(len(r.Dimensions))
}

func (d *referenced) hasErasures() bool { return d.versions != nil && d.versions.Erased != nil }

// erased reports whether a key was erased. Its facts take the unknown row, whatever unmatched says.
func (d *referenced) erased(key row.Row) bool {
	return key != nil && d.hasErasures() && d.versions.Erased.Has(key)
}

// mayInfer reports whether a key's past allows it a placeholder.
func (d *referenced) mayInfer(key row.Row) bool {
	if key == nil || d.erased(key) {
		return false
	}
	d.text = d.layout.AppendKey(d.text[:0], key)
	return !d.versions.HasWithdrawn(d.text)
}

// unknown returns the surrogate key of the unknown row, which it adds if the table lacks it.
func (d *referenced) unknown(ctx context.Context) (row.Value, error) {
	existed, err := d.versions.HasUnknown(ctx)
	if err != nil {
		return nil, err
	}
	key, err := d.versions.Unknown(ctx)
	if err != nil || existed {
		return key, err
	}
	return key, d.versions.Flush(ctx)
}

// awaits reports, in a dry run, that a key which the table lacks may be one that the dimension's load would add.
func (d *referenced) awaits(key row.Row) bool {
	if key == nil || d.arriving == 0 {
		return false
	}
	packed := string(key.Pack(nil))
	if int64(len(d.awaited)) < d.arriving {
		d.awaited[packed] = true
	}
	return d.awaited[packed]
}

// warning says what a dry run has had to assume of the dimension, if anything.
func (d *referenced) warning() string {
	switch {
	case d.index == nil:
		return d.name + " has no table yet, so the facts are not matched with it"
	case len(d.awaited) > 0:
		return "some facts have keys that " + d.name + " lacks; the dry run takes them to be among its new ones"
	}
	return ""
}

// finish completes the rows that the run has added to the dimension.
func (d *referenced) finish(ctx context.Context) error {
	if d.held.Mode != run.Write {
		return nil
	}
	if err := d.store.Finish(ctx); err != nil {
		return err
	}
	return d.held.Ledger.SaveState(ctx)
}

func (d *referenced) close() {
	if d.store != nil {
		d.store.Close()
	}
}
