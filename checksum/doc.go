// Package checksum computes the MD5 of a row from an encoding that no other row
// shares.
//
// Hashing a||b confuses (1000, 110) with (10001, 10), and NULL with the empty
// string. Here each value is written as an unsigned varint, 0 for NULL and
// otherwise its length in bytes plus one, followed by those bytes. The encoding
// is stored in users' tables through the checksums, so it changes only with
// [Version].
//
// Callers give each value in one canonical spelling, so that 9000 and 9000.00
// agree; see Type.Canonical in package row.
package checksum
