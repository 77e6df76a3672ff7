// Package growth runs every command on a dimension of one size and of ten times that, with fresh statistics,
// with stale ones, and with long histories. It fails where work grows faster than the job, or memory
// passes its cap. It has only a benchmark, for Linux:
//
//	go test ./internal/testing/growth -bench . -timeout 2h
//
// The flag -versions sets the larger size, and -explain 1s prints the plans of slow statements.
package growth
