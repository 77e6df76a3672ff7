// Package testdata carries the demo's examples into the dimload binary.
package testdata

import "embed"

// Demo has the folder demo: a config, and two days' files for each dimension.
//
//go:embed demo
var Demo embed.FS
