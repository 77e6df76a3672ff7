package mysql

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// table names a table. Its database is empty for that of the URL.
type table struct{ database, name string }

func parseTable(text string) table {
	database, name, qualified := strings.Cut(text, ".")
	if !qualified {
		database, name = "", text
	}
	return table{strings.Trim(database, "`"), strings.Trim(name, "`")}
}

func (t table) sql() string {
	if t.database == "" {
		return quote(t.name)
	}
	return quote(t.database) + "." + quote(t.name)
}

// isTable finds a table in information_schema. The plain comparison narrows the
// search, and the binary one tells Staff from staff.
const isTable = `table_schema = coalesce(nullif(?, ''), database()) and table_name = ?
	and cast(table_name as binary) = ?`

// inspect estimates the table's rows, and tells it from a view.
func (t table) inspect(ctx context.Context, tx *sql.Tx) (rows int64, baseTable bool, err error) {
	const query = `select coalesce(max(table_rows), 0), coalesce(max(table_type <> 'VIEW'), false)
		from information_schema.tables where ` + isTable
	err = tx.QueryRowContext(ctx, query, t.database, t.name, t.name).Scan(&rows, &baseTable)
	return rows, baseTable, err
}

// uniqueSets lists the columns of the unique indexes that allow no NULL.
func (t table) uniqueSets(ctx context.Context, tx *sql.Tx) ([][]string, error) {
	const query = `select seq_in_index, case when nullable = 'YES' then '' else coalesce(column_name, '') end
		from information_schema.statistics where non_unique = 0 and ` + isTable + ` order by index_name, seq_in_index`
	rows, err := tx.QueryContext(ctx, query, t.database, t.name, t.name)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var sets [][]string
	for rows.Next() {
		var position int
		var column string // empty for an expression or a column that takes NULL
		if err := rows.Scan(&position, &column); err != nil {
			return nil, err
		}
		if position == 1 || len(sets) == 0 {
			sets = append(sets, nil)
		}
		sets[len(sets)-1] = append(sets[len(sets)-1], column)
	}
	return slices.DeleteFunc(sets, func(set []string) bool { return slices.Contains(set, "") }), rows.Err()
}
