// Package fact loads fact tables: each row gets, for one or more dimensions, the
// surrogate key of the version that was in force at the row's time.
//
// Loading the same rows again changes nothing, and a row that differs is updated.
// From its first load on, a fact table follows its dimensions: when late data or an
// undo changes which version covers a fact, that run repoints it in the same
// transaction, whichever program runs it.
package fact
