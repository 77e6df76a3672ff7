package infer

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

// Database is the URL of a PostgreSQL or MySQL database that has sources.
type Database string

// Source returns a table or a query of the database.
func (db Database) Source(table, query string) source.Source {
	if mysql.IsURL(string(db)) {
		return mysql.Source{URL: string(db), Table: table, Query: query}
	}
	return postgres.Source{URL: string(db), Table: table, Query: query}
}

// Table is a table that a pattern has matched.
type Table struct {
	// Source is its name as a config spells it.
	Source     string
	PrimaryKey []string
}

// Match lists the tables that a pattern such as crm.* or crm.order_* stands for, in any letter case.
// Without a schema it is for the tables that need none.
func (db Database) Match(ctx context.Context, pattern string) (matched []Table, _ error) {
	schemas, names, qualified := strings.Cut(strings.ToLower(strings.NewReplacer(`"`, "", "`", "").Replace(pattern)), ".")
	if !qualified {
		schemas, names = "*", schemas
	}
	_, schemasErr := path.Match(schemas, "")
	_, namesErr := path.Match(names, "")
	if cmp.Or(schemasErr, namesErr) != nil {
		return nil, fmt.Errorf("%q is not a pattern; write one such as crm.* or crm.order_*", pattern)
	}
	tables, err := db.tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		if !matches(schemas, table.Schema) || !matches(names, table.Name) || !qualified && !table.Visible {
			continue
		}
		name := db.spell(table.Name)
		if qualified {
			name = db.spell(table.Schema) + "." + name
		}
		matched = append(matched, Table{Source: name, PrimaryKey: table.PrimaryKey})
	}
	if len(matched) == 0 {
		return nil, fmt.Errorf("the pattern %q matches no table; check the schema's name, and name a view in full", pattern)
	}
	return matched, nil
}

func matches(pattern, name string) bool {
	// To path.Match, no wildcard covers a slash.
	matched, _ := path.Match(pattern, strings.ReplaceAll(strings.ToLower(name), "/", "_"))
	return matched
}

func (db Database) tables(ctx context.Context) ([]pg.Listed, error) {
	if !mysql.IsURL(string(db)) {
		return pg.Tables(ctx, pg.At(string(db)))
	}
	listed, err := mysql.Tables(ctx, string(db))
	tables := make([]pg.Listed, len(listed))
	for i, t := range listed {
		tables[i] = pg.Listed{Schema: t.Database, Name: t.Name, Visible: t.Visible, PrimaryKey: t.PrimaryKey}
	}
	return tables, err
}

var needsQuotes = regexp.MustCompile(`[."]`)

// spell writes one part of a table's name.
func (db Database) spell(name string) string {
	if mysql.IsURL(string(db)) || !needsQuotes.MatchString(name) {
		return name
	}
	return pg.Quote(name)
}

// Describe profiles a table from the catalog alone. It returns nil for a table that has no key there.
func (db Database) Describe(ctx context.Context, table Table) (*Profile, error) {
	r, err := db.Source(table.Source, "").Open(ctx, source.Request{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	info := r.Info()
	p := newProfile(info)
	p.Key, p.Unique = table.PrimaryKey, true
	if len(p.Key) == 0 {
		p.Key = shortestKey(info)
	}
	if len(p.Key) == 0 {
		return nil, nil
	}
	return p, nil
}
