package ledger

import (
	"time"

	"github.com/dimload/dimload/internal/postgres/target"
)

// Watermark is how far one source has been read by a column that grows. Its JSON form is stored.
type Watermark struct {
	Source string `json:"source"`
	Column string `json:"column"`
	Type   string `json:"type"`
	// Value is where the next read starts, less the look-back, or "" for the first row.
	Value string `json:"value"`
	// Greatest is the greatest value that has been loaded, where Value is held back from it.
	Greatest string `json:"greatest,omitempty"`
	// Pending becomes the Value once every transaction before PendingAfter has ended, and those in PendingOn too.
	Pending      string   `json:"pending,omitempty"`
	PendingAfter uint64   `json:"pending_after,omitempty"`
	PendingOn    []string `json:"pending_on,omitempty"`
	// Basis is a digest of the settings, the columns and the lookups' rows.
	Basis string `json:"basis,omitempty"`
	// FullAt is when the source was last read whole.
	FullAt time.Time `json:"full_at,omitzero"`
}

// Bookmark is how far a table has been read by its transaction ids. Its JSON form is stored.
type Bookmark struct {
	// Run made it. If Obstacle is set, the next load must read everything for that reason, and the rest is empty.
	Run      int64  `json:"run"`
	Obstacle string `json:"obstacle,omitempty"`
	// Logged means that the source is captured, and that dimload.captures says how far. It has no horizons or seals.
	Logged bool `json:"logged,omitempty"`
	// Basis and FullAt are as in Watermark.
	Basis  string    `json:"basis,omitempty"`
	FullAt time.Time `json:"full_at,omitzero"`

	// Source and Target are where the two servers stood. Tables and Columns are as in source.Signs.
	Source  Horizon `json:"source,omitzero"`
	Target  Horizon `json:"target,omitzero"`
	Tables  string  `json:"tables,omitempty"`
	Columns string  `json:"columns,omitempty"`
	// Rows is how many rows the source had, and Accepted how many of them reached the table.
	Rows     int64 `json:"rows,omitempty"`
	Accepted int64 `json:"accepted,omitempty"`
	// Again has the addresses of the rejected rows.
	Again []string `json:"again,omitempty"`
	// Seals describe the table, and then each dimension that it points to.
	Seals []target.Seal `json:"seals,omitempty"`
}

// Horizon is the oldest transaction of a server whose writes a run may not have seen.
type Horizon struct {
	// Server is as in source.Moment.
	Server      string `json:"server"`
	Transaction uint64 `json:"transaction"`
}
