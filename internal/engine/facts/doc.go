// Package facts loads a fact table: each row gets the surrogate keys of the
// versions that were in force at its time.
//
//	run.Input -> resolver -> [spool] -> writer
//
// The resolver finds each fact's versions, and rejects those that must have one
// and do not. Unless the source vouches for its key, the facts then wait in a spool
// until it has ended, since only the last row of a key counts. Where it can, the load
// also writes them at once, and takes that back if a key repeats. The writer inserts
// the new facts, and updates those that differ.
//
// Facts are deleted if the source lacks them (missing.go), or if a drop folder's file has lost them (corrected.go).
//
// Package reference keeps stored facts right when a dimension's history changes.
package facts
