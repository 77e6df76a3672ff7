// Package file reads CSV, TSV, JSON, Parquet and Excel files as sources.
//
// A [Source] is one file, or standard input. [Dated] turns files with dates in
// their names into the snapshots of a backfill, and a [Folder] does so for the
// files that arrive in a directory.
//
// A table gives the same rows in every format, and however it was saved. An
// empty cell is NULL, cells lose their outer white space and are normalised to
// NFC, and headers become names as [row.Name] spells them. The separator, the
// sheet and the header row are those with which the request's key is found.
// What cannot be told from a file is a setting of the Source, and a file that
// shows the need for one is refused.
//
// Columns have no types: cells are text, for [row.Type.Parse] to read.
//
// A row may have 16 MiB and 16,384 columns, of which the request may want 1,600.
// A value may be nested 100 deep, and compressed data past 64 MiB may be 200
// times its packed size.
package file
