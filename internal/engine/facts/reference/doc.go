// Package reference keeps facts pointing to the right versions of a dimension.
//
// One rule says which version a fact takes: the last that starts at or before
// its time, else the key's first. [Index] applies it to the facts that are being
// loaded, and a [Tracker] to the stored ones when a run changes the past.
package reference
