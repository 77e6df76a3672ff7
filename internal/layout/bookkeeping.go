package layout

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// builder holds what a Layout is decided from.
type builder struct {
	*Layout
	ctx      context.Context
	tx       pgx.Tx
	settings *Settings
	// state is the last run's, and is brought up to date on the way.
	state *ledger.State
}

func newBuilder(ctx context.Context, tx pgx.Tx, s *Settings, catalog *target.Catalog, book *ledger.Table) (*builder, error) {
	b := &builder{ctx: ctx, tx: tx, settings: s, state: &book.State, Layout: &Layout{
		Table: &target.Table{Catalog: catalog, Keys: len(s.Key), Ledger: book.ID}, Rules: history.Rules{FirstStart: history.Never}, EffectiveAt: -1, Watermark: -1,
	}}
	if len(s.Pointers) > 0 {
		return b, nil
	}
	return b, b.bookkeeping()
}

// stored returns the table's own name for a column, or the name to give a new one.
func (b *builder) stored(name string) string {
	if c := b.Table.Find(fit(name)); c != nil && name != "" {
		return c.Name
	}
	return fit(name)
}

func (b *builder) bookkeeping() error {
	t, meta := b.Table, b.settings.Meta
	timestamp, key := row.MustType("timestamp"), row.MustType("bigint")
	if meta.Like == "dbt" {
		key, t.Stamp = row.MustType("text"), b.stored("dbt_updated_at")
	}
	t.SurrogateKey = row.Column{Name: b.stored(meta.SurrogateKey), Type: key}
	t.Start, t.End = row.Column{Name: b.stored(meta.Start), Type: timestamp}, row.Column{Name: b.stored(meta.End), Type: timestamp}
	t.Checksum = b.stored(meta.Checksum)
	if meta.OpenEnd != "null" {
		open, _ := row.ParseTime(row.Text(meta.OpenEnd), nil) // validated with the settings
		t.OpenEnds = []string{open.String()}
	}
	if !t.Exists() {
		return nil
	}

	times := []row.Kind{row.KindDate, row.KindTimestamp, row.KindTimestamptz}
	for _, need := range []struct {
		column  *row.Column
		setting string
		kinds   []row.Kind
	}{
		{&t.SurrogateKey, "surrogate_key", []row.Kind{row.KindInteger, row.KindNumeric, row.KindText, row.KindUUID}},
		{&t.Start, "start", times},
		{&t.End, "end", times},
	} {
		c := t.Column(need.column.Name)
		if c == nil {
			return fmt.Errorf("%s has no column %s; set meta.%s to the name that it uses, or `meta: {like: dbt}` for a dbt snapshot", t, need.column.Name, need.setting)
		}
		if !slices.Contains(need.kinds, c.Type.Kind) {
			return fmt.Errorf("%s.%s has the type %s, which cannot serve as meta.%s; name another column", t, c.Name, c.Type, need.setting)
		}
		*need.column = c.Column
	}
	if c := t.Column(t.Stamp); c == nil || !slices.Contains(times, c.Type.Kind) {
		t.Stamp = ""
	}
	if c := t.Column(t.Checksum); c == nil {
		t.Checksum = ""
	} else if c.Type.Kind != row.KindText || c.Type.Size > 0 && c.Type.Size < 32 || c.Generated {
		return fmt.Errorf("%s.%s has the type %s, which cannot hold 32 hex digits; set meta.checksum to another column, or to a name that the table lacks to do without", t, c.Name, c.Type)
	}
	return nil
}

// openEnds reads the table's spellings of the open end, unless the ledger has them.
func (b *builder) openEnds() error {
	t, setting := b.Table, b.settings.Meta.OpenEnd
	if b.state.OpenEnd == setting {
		t.OpenEnds = b.state.OpenEnds
	} else if t.Exists() {
		if err := t.ReadOpenEnds(b.ctx, b.tx); err != nil {
			return err
		}
	}
	b.state.OpenEnd, b.state.OpenEnds = setting, t.OpenEnds
	return nil
}

// reserved lists the columns that no source feeds.
func (b *builder) reserved() []string {
	t, meta := b.Table, b.settings.Meta
	names := []string{t.SurrogateKey.Name, t.Start.Name, t.End.Name, t.Checksum, t.Stamp, b.stored(meta.CurrentFlag), b.stored(meta.Version)}
	for _, name := range b.settings.Pointers {
		names = append(names, b.stored(name))
	}
	for _, c := range b.settings.Columns {
		names = append(names, b.stored(c.Previous), b.stored(c.Current))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// derived appends the derived columns: all, or those that the table has.
func (b *builder) derived(all bool) error {
	t := b.Table
	add := func(name string, role history.Role, of int, kind row.Type) {
		stored := t.Find(fit(name))
		if name == "" || stored == nil && !all {
			return
		}
		if stored != nil && (!all || role >= history.Number || !widens(stored.Type, kind)) {
			kind = stored.Type
		}
		t.Values = append(t.Values, history.Column{Column: row.Column{Name: b.stored(name), Type: kind}, Role: role, Of: of})
	}
	for i, c := range t.Values[:b.Fed] {
		settings := b.settings.column(c.Name)
		if b.position(fit(settings.Name)) != i {
			continue // the settings are a near twin's
		}
		add(settings.Previous, history.Previous, i, c.Type)
		add(settings.Current, history.Current, i, c.Type)
	}
	add(b.settings.Meta.Version, history.Number, 0, row.MustType("integer"))
	flag := row.MustType("boolean")
	if b.settings.Meta.FlagValues != [2]string{} {
		flag = row.MustType("text")
	}
	add(b.settings.Meta.CurrentFlag, history.Flag, 0, flag)

	for _, c := range t.Values[b.Fed:] {
		if of := t.Values[c.Of]; all && c.Role < history.Number && !of.Type.Widens(c.Type) {
			return fmt.Errorf("%s.%s has the type %s, which cannot hold the values of %s, a %s; alter it, or name another column", t, c.Name, c.Type, of.Name, of.Type)
		}
		if c.Role == history.Flag {
			return b.flags(c.Column)
		}
	}
	return nil
}

// kept appends the table's other columns, but for those that the server fills in.
func (b *builder) kept() {
	t, reserved := b.Table, b.reserved()
	for _, c := range t.Columns {
		if !c.Defaulted && !slices.Contains(reserved, c.Name) && !slices.ContainsFunc(t.Values, func(v history.Column) bool { return v.Name == c.Name }) {
			t.Values = append(t.Values, history.Column{Column: c.Column, Role: history.Kept})
		}
	}
}

func (b *builder) flags(flag row.Column) (err error) {
	flags := b.settings.Meta.FlagValues
	if flags == [2]string{} && b.state.Derived[flag.Name] != "" {
		flags = b.state.Flags
	}
	if flags == [2]string{} {
		if flags, err = b.Table.ReadFlags(b.ctx, b.tx, flag); err != nil {
			return err
		}
	}
	b.state.Flags = flags
	for i, into := range []*row.Value{&b.Rules.Active, &b.Rules.Inactive} {
		if *into, err = flag.Type.Parse([]byte{}, row.Text(flags[i]), nil); err != nil {
			return fmt.Errorf("meta.flag_values: %s is a %s, and %q does not fit it: %w", flag.Name, flag.Type, flags[i], err)
		}
	}
	return nil
}

// staleness notes a derived column that is new, or that now follows another.
// One that another tool has filled is taken as it stands.
func (b *builder) staleness(empty bool) error {
	was := b.state.Derived
	b.state.Derived = map[string]string{}
	for _, c := range b.Table.Values[b.Fed:] {
		from := fmt.Sprint(c.Role, " ", b.Table.Values[c.Of].Name)
		if c.Role >= history.Number {
			from = fmt.Sprint(c.Role)
		}
		if b.state.Derived[c.Name] = from; empty || was[c.Name] == from && b.Table.Column(c.Name) != nil {
			continue
		}
		valued, err := b.Table.Valued(b.ctx, b.tx, c.Name)
		if err != nil {
			return err
		}
		b.Stale = b.Stale || !valued || b.state.Key != nil
	}
	return nil
}
