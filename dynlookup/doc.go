// Package dynlookup is a lookup transformation: it finds, for each input row,
// the rows of another source that pass a list of conditions.
//
// A [Definition] says what to match and return. [New] binds it to the columns
// of the input, and to one of these:
//
//   - a [Static] cache, which never changes and may be shared by any number of
//     lookups and goroutines. [Persistent] keeps one in a file between runs;
//   - a [Lazy] cache, which is a static one built at the first row;
//   - [Uncached], which asks its source about every row.
//
// A [Dynamic] cache changes as rows pass through it: it inserts new keys,
// updates changed ones, and says which it did with [NewLookupRow].
//
// The package takes rows from iterators and opens no source itself. Package
// scd/lookup joins it to tables, queries and files.
package dynlookup
