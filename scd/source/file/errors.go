package file

import (
	"errors"
	"fmt"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// fileError is a fault that ends the reading of a file.
type fileError struct {
	name string
	err  error
}

func (e *fileError) Error() string {
	if _, ok := errors.AsType[*record.LineError](e.err); ok {
		return fmt.Sprintf("%s, %v", e.name, e.err)
	}
	return fmt.Sprintf("%s: %v", e.name, e.err)
}

func (e *fileError) Unwrap() error { return e.err }

// Redacted returns the message without any cell, for logs. Only a row that was
// taken for the header is ever quoted.
func (e *fileError) Redacted() string {
	if errors.Is(e.err, errNoKey) {
		return e.name + ": a key column is not found"
	}
	return e.Error()
}

var errNoKey = errors.New("is not found")
