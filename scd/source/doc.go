// Package source defines where a dimension's rows come from.
//
// A [Source] opens a [Reader], which describes its columns and yields one row at
// a time. The packages file, postgres and mysql have the usual ones. [Rows] and
// [Stream] make a Source of rows that a Go program has or computes.
package source
