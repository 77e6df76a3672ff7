// Package scd keeps Type-2 history of a table in PostgreSQL.
//
// Describe the table with a [Dimension], [Open] the warehouse, and call
// [Warehouse.Load]. A load reads the sources once, computes each row's MD5, and
// passes it through a dynamic lookup over the active versions. Unchanged rows
// are dropped, new keys are inserted, and a changed key has its active version
// closed and a new one inserted. All of it commits together or not at all.
//
// Loads may come in any order. [Warehouse.Backfill] slots dated snapshots in
// before, between or after the history that is there, and [Warehouse.Undo] takes
// a run back. Loading the same rows again changes nothing.
//
// Sources are in the packages under scd/source; source.Rows and source.Stream
// take a program's own rows. Runs log through the zerolog.Logger in their context.
package scd
