// Package capture turns a PostgreSQL table's log into the rows of a source.
//
//	slot -> feed -> subscription (a spill file per table) -> batch -> Reader
//
// A [Hub] keeps one feed per source database, which sorts the stream's changes into
// subscriptions. Each run opens a snapshot of the source, and its [Load] takes exactly the
// transactions that this snapshot shows and the last run's did not. So the run can go on to
// read the table itself, or a long value, with nothing lost or doubled in between.
//
// A table's position commits with its rows. The slot is confirmed up to the least position
// that the ledger has, and only after a commit of the ledger has reached the disk.
package capture
