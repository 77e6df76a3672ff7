// Package run is the one life cycle of everything that works on a table:
// dimension loads, fact loads and upkeep such as undo.
//
// [Do] locks the table, numbers the run, calls the work, records the outcome and
// commits. [Load] adds what every load shares: choosing and opening sources,
// laying out the table, setting bad rows aside, and remembering how far each
// source was read. The rules about tied rows ([Input.CheckTie]) and about memory ([Memory])
// are here too, so that they hold alike for dimensions and facts.
package run
