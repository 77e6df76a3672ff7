// Package migrations embeds the golang-migrate files of the dimload schema.
// They are applied in one transaction. A released file never changes.
package migrations

import "embed"

// Files holds the migrations.
//
//go:embed *.sql
var Files embed.FS
