// Package upkeep works on history that is already stored, and reads no source.
//
// [Versions], [Changes] and [Verify] only read. [Correct], [Compact], [Repair] and [Erase]
// first plan in a run that writes nothing, so that no lock is held while someone
// decides, and then write through package dimension's Store.
package upkeep
