// Package history holds the rules of Type-2 history as pure code: given what is
// known of one key and what a run saw of it, it returns a Plan.
//
// A key's versions follow from its observations, each of which holds until the
// next. Storing a row per observation would make the ledger as large as all the
// sources ever read, so they are kept in three cheaper ways:
//
//   - A load without effective_at is a [Snapshot]: one time, and the set of the
//     versions that it saw.
//   - The start of a version that a feed or another tool made is an observation
//     by itself, as is the end of one that another tool closed. It is pinned, as
//     an [Event], only when an edit would otherwise lose it.
//   - Every other observation is an Event.
//
// An observation holds no values, only a surrogate key. That is enough because
// a version's tracked values never change, and no version is deleted while an
// observation refers to it.
package history
