package mysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/go-sql-driver/mysql"
)

// Listed is a table on a server.
type Listed struct {
	Database, Name string
	// Visible means that it is in the URL's database.
	Visible bool
	// PrimaryKey has that key's columns in its order, or none.
	PrimaryKey []string
}

const tablesSQL = `
	select t.table_schema, t.table_name, coalesce(t.table_schema = database(), false), k.column_name
	from information_schema.tables t left join information_schema.key_column_usage k
		on k.table_schema = t.table_schema and cast(k.table_name as binary) = cast(t.table_name as binary)
			and k.constraint_name = 'PRIMARY'
	where t.table_type in ('BASE TABLE', 'SYSTEM VERSIONED')
		and t.table_schema not in ('mysql', 'sys', 'information_schema', 'performance_schema')
	order by t.table_schema, cast(t.table_name as binary), k.ordinal_position`

// Tables lists, by name, the tables that the user of a URL can see.
func Tables(ctx context.Context, url string) (tables []Listed, _ error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	rows, err := db.QueryContext(ctx, tablesSQL)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", explainConnect(err))
	}
	defer rows.Close()
	for rows.Next() {
		var table Listed
		var column sql.NullString
		if err := rows.Scan(&table.Database, &table.Name, &table.Visible, &column); err != nil {
			return nil, err
		}
		last := len(tables) - 1
		if last < 0 || tables[last].Database != table.Database || tables[last].Name != table.Name {
			tables = append(tables, table)
			last++
		}
		if column.Valid {
			tables[last].PrimaryKey = append(tables[last].PrimaryKey, column.String)
		}
	}
	return tables, rows.Err()
}
