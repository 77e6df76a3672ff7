package fact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/reference"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

// dimension is a table that one or more pointers point to.
type dimension struct {
	scd.Dimension
	table pg.Relation
	// adds means that the run may add rows to it.
	adds    bool
	session *store.Session

	surrogate row.Type
	// These stay nil in a dry run before the dimension's first load.
	key    []row.Column
	keeper *store.Keeper
	index  *reference.Index
	// awaited has the packed keys that a dry run takes to be arriving.
	awaited map[string]bool
}

// lockDimensions takes the dimensions' locks in the order of their names, so that no two runs wait for each other.
func (l *load) lockDimensions(ctx context.Context, tx pg.Tx) error {
	for _, r := range l.References {
		table, err := pg.Resolve(ctx, tx, cmp.Or(r.Dimension.Table, r.Dimension.Name))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(l.dimensions, func(d *dimension) bool { return d.table.SQL() == table.SQL() })
		if i < 0 {
			i, l.dimensions = len(l.dimensions), append(l.dimensions, &dimension{Dimension: r.Dimension, table: table, awaited: map[string]bool{}})
		}
		d := l.dimensions[i]
		d.adds, l.pointers = d.adds || r.adds(), append(l.pointers, &pointer{Reference: r, dimension: d})
	}
	slices.SortFunc(l.dimensions, func(a, b *dimension) int {
		return cmp.Compare(strings.ToLower(a.table.String()), strings.ToLower(b.table.String()))
	})
	for _, d := range l.dimensions {
		mode := store.Dry
		if d.adds && !l.o.DryRun {
			mode = store.Write
		}
		var err error
		if d.session, err = store.Join(ctx, tx, l.db, d.table.SQL(), mode, l.o.LockTimeout); err != nil {
			return err
		}
	}
	return nil
}

func (d *dimension) open(ctx context.Context, l *load) error {
	s := d.session
	switch {
	case d.surrogate.Name != "":
		return nil
	case !s.Catalog.Exists() && l.o.DryRun:
		zerolog.Ctx(ctx).Warn().Str("dimension", l.Name).Msgf("%s has no table yet, so the facts are not matched with it", d.Name)
		if d.surrogate = row.MustType("bigint"); d.Meta.Like == "dbt" {
			d.surrogate = row.MustType("text")
		}
		return nil
	}
	table, err := layout.Stored(ctx, s.Tx, d.Layout(), s.Catalog, s.Ledger, layout.Edit)
	if err != nil {
		return fmt.Errorf("dimension %s: %w", d.Name, err)
	}
	s.Run, d.surrogate = l.session.Run, table.Table.SurrogateKey.Type
	for _, c := range table.Table.Values[:table.Table.Keys] {
		d.key = append(d.key, c.Column)
	}
	if d.keeper, err = store.NewKeeper(ctx, s, table); err != nil {
		return err
	}
	seen := d.keeper.Dimension()
	seen.Zone, d.index = l.zone(), seen.NewIndex()
	return nil
}

func (d *dimension) finish(ctx context.Context) error {
	if d.session.Mode != store.Write {
		return nil
	}
	if err := d.keeper.Finish(ctx); err != nil {
		return err
	}
	return d.session.Ledger.SaveState(ctx)
}

// awaits reports, in a dry run, that a key that the table lacks may be one that the dimension's load would add.
func (d *dimension) awaits(ctx context.Context, l *load, key row.Row) bool {
	if !l.o.DryRun || key == nil {
		return false
	}
	packed := string(key.Pack(nil))
	if int64(len(d.awaited)) < l.o.Arriving[d.Name] {
		if len(d.awaited) == 0 {
			zerolog.Ctx(ctx).Warn().Str("dimension", l.Name).Msgf("some facts have keys that %s lacks; the dry run takes them to be among its new ones", d.Name)
		}
		d.awaited[packed] = true
	}
	return d.awaited[packed]
}
