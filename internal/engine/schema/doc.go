// Package schema decides a table's columns from its settings, its sources, its
// catalog and what the ledger remembers of it. This is where a schema change is
// allowed or refused.
//
// It is pure: it reads and writes no database. A few decisions depend on the
// table's rows, so it works in two steps. [ForLoad] or [Stored] returns a [Draft]
// with its [Questions], and [Draft.Complete] takes the [Answers].
package schema
