package dimension

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// storedSettings returns the settings to keep with the table.
func (l *loader) storedSettings(in *run.Input) *scdtype.StoredSettings {
	stored := &scdtype.StoredSettings{Dimension: *l.dimension, Zone: l.dimension.Location().String(), Computed: in.Computed()}
	// The default name of the surrogate key depends on the dimension's, which a later command may not know.
	stored.Dimension.Meta = l.dimension.MetaWithDefaults()
	return stored
}

// Settings returns the settings with which a table was last loaded, or nil if the ledger has none.
func Settings(ctx context.Context, db *pg.Database, table string) (*scdtype.StoredSettings, error) {
	r, err := run.Begin(ctx, db, run.Job{Table: table, Mode: run.Read})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	state := &r.Table.Ledger.State
	stored := state.Settings
	if stored == nil {
		return schema.DerivedSettings(state), nil
	}
	// The table may have been renamed since.
	stored.Dimension.Table = table
	if stored.Dimension.Zone, err = time.LoadLocation(stored.Zone); err != nil {
		return nil, fmt.Errorf("%s was loaded in a time zone that cannot be found; give its settings: %w", r.Table.Catalog, err)
	}
	return stored, nil
}

// digestOf digests the settings that bear on what becomes of a row, which the brakes and limits do not.
func digestOf(d *scdtype.Dimension, o scdtype.Options) string {
	settings := *d
	settings.Table, settings.MaxMissing, settings.MaxChanged, settings.MaxRejects = "", "", "", 0
	settings.Late = cmp.Or(o.Late, d.Late)
	if o.Partial {
		settings.Missing = scdtype.MissingKeep
	}
	encoded, _ := json.Marshal(settings) // the ledger stores the same
	return checksum.Of(encoded, []byte(d.Location().String())).String()
}
