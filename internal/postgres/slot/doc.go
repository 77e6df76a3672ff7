// Package slot has the SQL that capture runs on a source: the checks that keep it from
// harming that server, and making, listing and dropping its slot and publication.
//
// The two have one name, and serve all the tables that one target captures from one database.
package slot
