// Package postgres reads a PostgreSQL table, view or query as a source.
//
// A view, a query or a filter gives the values that it gives in psql for that
// role, under the role's own time zone and date style. They are then spelt in
// one fixed way, so that those settings alone make no version.
package postgres
