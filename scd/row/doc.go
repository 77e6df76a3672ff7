// Package row defines rows, columns and types, and the text of each type's values.
//
// A [Value] is text, or nil for NULL. [Type.Parse] turns what people write into
// what PostgreSQL would print, and refuses a value that is ambiguous or that its
// type would round or cut. [Type.Canonical] then gives equal values the same
// bytes, so that they can be compared and hashed without being decoded.
package row
