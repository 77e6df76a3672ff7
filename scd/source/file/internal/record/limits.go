package record

import "fmt"

// The limits on input, which keep memory bounded whatever a file holds.
const (
	// MaxRow is the most bytes in one row, and so in one cell.
	MaxRow = 16 << 20
	// MaxColumns is as many as a worksheet has.
	MaxColumns = 16384
	// MaxDepth is the deepest nesting of lists and objects in a cell.
	MaxDepth = 100
	// MaxSample is how far into a file the header is looked for.
	MaxSample = 1 << 20
	// MaxHeld is the most bytes of one file that are kept in memory.
	MaxHeld = 1 << 30

	freeUnpacked = 64 << 20
	maxRatio     = 200
)

// The errors for input past a limit.
var (
	ErrRow      = fmt.Errorf("a row is longer than the limit of %d MiB; keep such values outside the file", MaxRow>>20)
	ErrColumns  = fmt.Errorf("there are more columns than the limit of %d; export fewer", MaxColumns)
	ErrDepth    = fmt.Errorf("a value is nested deeper than the limit of %d levels; flatten it", MaxDepth)
	ErrSample   = fmt.Errorf("the header does not end within the limit of %d MiB; check the line ends", MaxSample>>20)
	errUnpacked = fmt.Errorf("the data unpacks to more than the limit of %d times its size; "+
		"if it is genuine, load it uncompressed, as CSV", maxRatio)
)

// CheckUnpacked refuses a decompression bomb.
func CheckUnpacked(packed, unpacked int64) error {
	if unpacked > freeUnpacked && unpacked/maxRatio > packed {
		return errUnpacked
	}
	return nil
}

// LineError is an error with its place in the file.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// AtLine adds the place to an error.
func AtLine(line int64, err error) error { return &LineError{line, err} }
