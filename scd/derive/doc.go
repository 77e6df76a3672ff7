// Package derive adds lookups, computed columns and a row filter to a source.
//
// [Mapping.Apply] returns a source like any other, so a dimension or a fact can
// be loaded from it. Lookups and expressions may use each other's columns: they
// run in the order that this calls for, and the filter as early as it can.
package derive
