package schema

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

var (
	timeKinds         = []row.Kind{row.KindDate, row.KindTimestamp, row.KindTimestamptz}
	surrogateKeyKinds = []row.Kind{row.KindInteger, row.KindNumeric, row.KindText, row.KindUUID}
)

// addBookkeeping names the surrogate key, the bounds and the checksum.
func (d *Draft) addBookkeeping() error {
	t, meta := d.Table, d.settings.Meta
	timestamp := row.MustType("timestamp")
	if meta.Like == "dbt" {
		t.UpdatedAt = d.storedName("dbt_updated_at")
	}
	t.SurrogateKey = row.Column{Name: d.storedName(meta.SurrogateKey), Type: d.settings.SurrogateKeyType()}
	t.Start = row.Column{Name: d.storedName(meta.Start), Type: timestamp}
	t.End = row.Column{Name: d.storedName(meta.End), Type: timestamp}
	t.Checksum = d.storedName(meta.Checksum)
	d.chooseOpenEnds()
	if t.Exists() {
		if err := d.adoptBookkeeping(); err != nil {
			return err
		}
	}
	// dbt copies updated_at into its bounds as it stands, and reads its own clock in the session's zone.
	if meta.Like == "dbt" && t.Start.Type.Kind == row.KindTimestamp && t.End.Type.Kind == row.KindTimestamp {
		t.WallClock = d.settings.Zone
	}
	return nil
}

// SurrogateKeyType returns the type of a new table's surrogate key.
func (s *Settings) SurrogateKeyType() row.Type {
	if s.Meta.Like == "dbt" {
		return row.MustType("text")
	}
	return row.MustType("bigint")
}

// chooseOpenEnds takes the table's spellings of the open end from the ledger, or asks for them.
func (d *Draft) chooseOpenEnds() {
	setting, state := d.settings.Meta.OpenEnd, &d.existing.State
	if state.OpenEnd == setting {
		d.Table.OpenEnds = state.OpenEnds
		return
	}
	if setting != scdtype.OpenEndNull {
		end, _ := row.ParseTime(row.Text(setting), nil) // validated with the settings
		d.Table.OpenEnds = []string{end.String()}
	}
	d.Questions.OpenEnds = d.Table.Exists()
}

// adoptBookkeeping gives the bookkeeping columns the types that an existing table has for them.
func (d *Draft) adoptBookkeeping() error {
	t := d.Table
	if err := d.adopt(&t.SurrogateKey, "surrogate_key", surrogateKeyKinds); err != nil {
		return err
	}
	// The IDs in the ledger depend on the direction, so it is settled before the first is issued.
	state := &d.layout.State
	if state.LastVersion == 0 {
		state.Descending = t.Numbered() && t.Column(t.SurrogateKey.Name).Increment < 0
	}
	t.Descending = state.Descending
	if err := d.adopt(&t.Start, "start", timeKinds); err != nil {
		return err
	}
	if err := d.adopt(&t.End, "end", timeKinds); err != nil {
		return err
	}
	if c := t.Column(t.UpdatedAt); c == nil || !slices.Contains(timeKinds, c.Type.Kind) {
		t.UpdatedAt = ""
	}
	c := t.Column(t.Checksum)
	switch {
	case c == nil:
		t.Checksum = ""
	case c.Type.Kind != row.KindText || c.Type.Size > 0 && c.Type.Size < 32 || c.Generated:
		return refuse("%s.%s has the type %s, which cannot hold 32 hex digits; "+
			"set meta.checksum to another column, or for no checksum, to a name that the table lacks", t, c.Name, c.Type)
	}
	return nil
}

func (d *Draft) adopt(column *row.Column, setting string, kinds []row.Kind) error {
	stored := d.Table.Column(column.Name)
	switch {
	case stored == nil:
		return refuse("%s has no column %s; set meta.%s to the name that it uses, or `meta: {like: dbt}` for a dbt snapshot",
			d.Table, column.Name, setting)
	case !slices.Contains(kinds, stored.Type.Kind):
		return refuse("%s.%s has the type %s, which cannot serve as meta.%s; name another column",
			d.Table, stored.Name, stored.Type, setting)
	}
	*column = stored.Column
	return nil
}

// reserved lists the columns that dimload fills in itself.
func (d *Draft) reserved() []string {
	t, meta := d.Table, d.settings.Meta
	names := []string{t.SurrogateKey.Name, t.Start.Name, t.End.Name, t.Checksum, t.UpdatedAt}
	names = append(names, d.storedName(meta.CurrentFlag), d.storedName(meta.Version))
	for _, name := range d.settings.Pointers {
		names = append(names, d.storedName(name))
	}
	for _, c := range d.settings.Columns {
		names = append(names, d.storedName(c.Previous), d.storedName(c.Current))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// addKept appends the table's other columns, but for those that the server fills in.
// Both parts of a version that is split keep their values.
func (d *Draft) addKept() {
	t, reserved := d.Table, d.reserved()
	for _, c := range t.Columns {
		if !c.Defaulted && !slices.Contains(reserved, c.Name) && !d.has(c.Name) {
			t.Values = append(t.Values, history.Column{Column: c.Column, Role: history.Kept})
		}
	}
}
