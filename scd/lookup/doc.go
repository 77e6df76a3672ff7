// Package lookup joins package dynlookup to tables, queries, files and streams.
//
// A [Lookup] names a source, a definition and a kind of cache. [Lookup.Open] and
// [Lookup.Connect] get it ready for one input's rows, and [Lookup.Pass] takes a
// whole source through it. Lookups that are opened under one [Share] build each
// cache once.
//
// To put lookups on the source of a dimension or a fact, see package scd/derive.
package lookup
