package schema

import "fmt"

// refusal is a fault in the columns. It names columns and types, and never quotes a row.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// Redacted returns the whole message, which is fit for logs.
func (r refusal) Redacted() string { return r.Error() }
