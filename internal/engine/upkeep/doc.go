// Package upkeep answers questions about history that is already stored: which
// keys came, changed or went in a span of time or in one run, and which columns caused it.
package upkeep
