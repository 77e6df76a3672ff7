// Package mysql reads a MySQL or MariaDB table, view or query as a source.
//
// Columns get the PostgreSQL type that holds all their values: BIGINT UNSIGNED
// is numeric(20,0), DATETIME is timestamp, TIMESTAMP is timestamptz, TIME is
// interval, strings are text and binary strings are bytea. A zero date is a bad
// row.
package mysql
