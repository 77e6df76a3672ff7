// Package history holds the rules of Type-2 history as pure code. Given what is
// stored about one key and what a run saw of it, a [Planner] returns a [Plan].
//
// A key's versions follow from its observations, each of which holds until the
// next. A row per observation would make the ledger as large as all the sources
// ever read, so observations are kept in three cheaper ways:
//
//   - A load without effective_at is a [Snapshot]: one time, and the set of the
//     versions that it saw.
//   - Where a row's effective_at or another tool began a version, the version's
//     start is the observation. So is the end of a version that another tool
//     closed. Such a bound becomes an [Event] only when an edit would lose it.
//   - Every other observation is an Event.
//
// An observation holds no values, only a surrogate key. That is enough because
// a version's tracked values never change, and no version is deleted while an
// observation refers to it.
//
// [Planner.Load] edits the versions one observation at a time. [Planner.Undo]
// drops observations, and rebuilds the versions from those that stand. Both take
// O(n log n) time in a key's rows, versions and events.
package history
