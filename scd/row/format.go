package row

import "time"

// Format says how a source spells values where that could be ambiguous. The
// zero Format reads what can mean only one thing, and times as UTC.
type Format struct {
	// Date is the order of a date's parts, such as "DD/MM/YYYY".
	Date string
	// Decimal is the decimal separator, "." or ",". The other one may then stand
	// between thousands.
	Decimal string
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location
}
