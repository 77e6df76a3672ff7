package scdtype

// Checked reports a check.
type Checked struct {
	// Faults are what would make a load fail.
	Faults []error
	// Pending has the DDL that the next load, or Migrate, would run.
	Pending []string
}
