// Package bench times the dimload command beside tuned set-based SQL, on many
// shapes of table. It has only benchmarks:
//
//	go test ./internal/testing/bench -bench . -benchtime 3x -timeout 1h
//
// The flag -rows sets the size. Run those of capture with -benchtime 1x, since one round of some takes many minutes.
// docs/performance.md has the current figures.
package bench
