package scd

import (
	"cmp"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/scd/row"
)

// withDefaults fills in the names that were left out.
func (m Meta) withDefaults(dimension string) Meta {
	defaults := Meta{SurrogateKey: dimension + "_key", Checksum: "checksum", Start: "start_date", End: "end_date", OpenEnd: "9999-12-31"}
	if m.Like == "dbt" {
		defaults = Meta{SurrogateKey: "dbt_scd_id", Start: "dbt_valid_from", End: "dbt_valid_to", OpenEnd: OpenEndNull}
	}
	m.SurrogateKey, m.Checksum = cmp.Or(m.SurrogateKey, defaults.SurrogateKey), cmp.Or(m.Checksum, defaults.Checksum)
	m.Start, m.End = cmp.Or(m.Start, defaults.Start), cmp.Or(m.End, defaults.End)
	m.OpenEnd = cmp.Or(m.OpenEnd, defaults.OpenEnd)
	return m
}

func (d *Dimension) table() string { return cmp.Or(d.Table, d.Name) }

func (d *Dimension) zone() *time.Location { return cmp.Or(d.Zone, time.UTC) }

// Layout returns what decides the columns of a valid dimension. It is for package fact.
func (d *Dimension) Layout() *layout.Settings { return d.settings() }

var roles = map[Change]history.Role{
	ChangeHistory: history.Tracked, ChangeOverwrite: history.Overwrite, ChangeFixed: history.Fixed, ChangeIgnore: history.Ignored,
}

// settings returns what decides the columns of a valid dimension.
func (d *Dimension) settings() *layout.Settings {
	s := &layout.Settings{
		Key: d.Key, Include: d.Include, Exclude: d.Exclude, EffectiveAt: d.EffectiveAt, Watermark: d.Watermark.Column,
		NewColumns: string(d.NewColumns), Meta: layout.Meta(d.Meta.withDefaults(d.Name)), DistributeBy: d.DistributeBy,
	}
	if d.DeletedWhen.Column != "" {
		s.Unstored = []string{d.DeletedWhen.Column}
	}
	for _, c := range d.Columns {
		column := layout.Column{Name: c.Name, From: c.From, Previous: c.Previous, Current: c.Current, IgnoreNulls: c.IgnoreNulls, Optional: c.Optional}
		if column.Role, column.HasRole = roles[c.Change]; c.Type != "" {
			column.Type = row.MustType(c.Type)
		}
		s.Columns = append(s.Columns, column)
	}
	return s
}

// setRules completes a layout's rules with those that concern time.
func (d *Dimension) setRules(l *layout.Layout, live bool) {
	l.Rules.Feed = d.EffectiveAt != ""
	if !d.FirstStart.IsZero() {
		l.Rules.FirstStart = d.clock(l).cut(row.TimeOf(d.FirstStart))
	}
	switch {
	case d.Late == LateRestate:
		l.Rules.Late = history.Restate
	case d.Late == LateError || d.Late == "" && live:
		l.Rules.Late = history.Refuse
	}
}
