// Package dimension loads a Type-2 table and keeps it in order.
//
// A load is a mapping of stages. Each owns its state, and passes values on:
//
//	run.Input -> router -> queue -> planner -> Store
//	             (cache)
//
// The router passes each typed and checksummed row through the cache, a dynamic
// lookup over the active versions, and routes it by its NewLookupRow. The queue
// holds the rows that were not dropped until each key's are all known. The planner
// takes them through the rules of package history, and the [Store] reads and writes
// versions in batches. The planner runs beside the router, on a goroutine of its own.
//
// A plain load is a backfill of one snapshot. Keys that do not fit in memory wait
// on disk, and take the same path in a later pass.
package dimension
