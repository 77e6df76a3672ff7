// Package replication speaks PostgreSQL's logical replication protocol, with the
// plugin pgoutput. It knows nothing of dimensions.
//
// A [Stream] hands a slot's committed changes to a [Handler], in the order of their
// commits. It answers the server on a goroutine of its own, so that no slow handler
// times it out, and it confirms only what [Stream.Confirm] was given.
package replication
