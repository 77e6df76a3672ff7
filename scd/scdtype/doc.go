// Package scdtype holds the settings, options, results and errors of packages scd
// and fact, with their validation.
//
// Programs use them under those packages' names: scd.Dimension is [Dimension].
// They are declared here so that the engine can work on the very same values.
package scdtype
