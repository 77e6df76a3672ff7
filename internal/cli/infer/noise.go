package infer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// touchTime matches, without its underscores, the name of a column that says when a row was last written.
var touchTime = regexp.MustCompile(`^(?:sys|system|row|record|etl|dw|fivetran|airbyte)?(last|datelast|date|time)?` +
	`(?:updated?|modified|modification|modstamp|changed|edited|sync|synced|loaded|extracted|refreshed)` +
	`(at|on|date|time|datetime|timestamp|ts|dt)?(?:utc)?$`)

// Ignores reports whether a column would make a version whenever its row is touched, as updated_at does.
func (p *Profile) Ignores(c Column) bool {
	parts := touchTime.FindStringSubmatch(strings.ReplaceAll(row.Name(c.Name), "_", ""))
	if parts == nil || slices.Contains(p.Key, c.Name) {
		return false
	}
	// A bare "modified" may as well be a flag.
	return parts[1] != "" || parts[2] != "" || c.IsTime || strings.HasPrefix(c.Type, "timestamp")
}

// Ignored names the columns that Ignores.
func (p *Profile) Ignored() (names []string) {
	for _, c := range p.Columns {
		if p.Ignores(c) {
			names = append(names, c.Name)
		}
	}
	return names
}
