package scdtype

import (
	"fmt"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// Mask says what is stored in the place of a column's values.
type Mask string

// MaskHash stores the HMAC-SHA-256 of each value under Dimension.MaskKey, as 64 hex digits. NULL stays NULL.
const MaskHash Mask = "hash"

// minMaskKey is the size of the hash. Whoever can guess the key can try out values against the table.
const minMaskKey = 32

// Masks reports whether any column is masked.
func (d *Dimension) Masks() bool {
	return slices.ContainsFunc(d.Columns, func(c Column) bool { return c.Mask != "" })
}

// ValidateMaskKey returns a *SettingError if a column is masked, and MaskKey is missing or short.
// Validate does not, since most work on a table needs no key.
func (d *Dimension) ValidateMaskKey() error {
	const advice = "`openssl rand -hex 32` makes one; keep it secret, and do not lose it"
	switch {
	case !d.Masks() || len(d.MaskKey) >= minMaskKey:
		return nil
	case d.MaskKey == "":
		return badSetting(d.Name+" masks a column, which needs this key; "+advice, "mask_key")
	}
	return badSetting(fmt.Sprintf("it is too short: it needs at least %d characters; %s", minMaskKey, advice), "mask_key")
}

func (d *Dimension) validateMasks() error {
	for _, c := range d.Columns {
		path := []string{"columns", c.Name, "mask"}
		if err := oneOf(c.Mask, path, MaskHash); err != nil {
			return err
		}
		var use string
		switch {
		case c.Mask == "":
			continue
		case row.HasName(d.Key, c.Name):
			use = "part of the key"
		case row.SameName(c.Name, d.EffectiveAt):
			use = "the effective_at column"
		case row.SameName(c.Name, d.Watermark.Column):
			use = "the watermark"
		default:
			continue
		}
		return badSetting(c.Name+" is "+use+", whose values dimload needs as they are, so it cannot be masked", path...)
	}
	return nil
}
