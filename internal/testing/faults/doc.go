// Package faults holds only tests. They break runs in the ways that production
// does, and load tables that were written by others or by an earlier release.
//
// By default they try a sample of the moments at which a fault can strike.
// -full tries every one, and -seed picks another sample.
package faults
