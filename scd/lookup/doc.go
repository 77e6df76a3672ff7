// Package lookup joins package dynlookup to tables, queries, files and streams.
//
// A [Lookup] names a source, a definition and a kind of cache. [Lookup.Open] gets
// it ready for one input's rows. Lookups that are opened under one [Share] build
// each cache once.
//
// To put lookups on the source of a dimension or a fact, see package scd/derive.
package lookup
