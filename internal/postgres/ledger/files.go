package ledger

import (
	"context"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// fileRowsVersion is the schema's first that counts a file's rows.
const fileRowsVersion = 7

// LoadedFile is a file of a drop folder, as a run loaded it.
type LoadedFile struct {
	Digest string
	// Rows is 0 if they were not counted.
	Rows int64
}

// Files returns each file of a drop folder, by name, as it was last loaded. Dimensions that share a table
// may have files of one name, so the loader's own loads come first, and those of others do not count.
func (t *Table) Files(ctx context.Context, loader string, others []string) (map[string]LoadedFile, error) {
	files := map[string]LoadedFile{}
	if t.rewound {
		return files, nil
	}
	rows := "coalesce(f.row_count, 0)"
	if t.version < fileRowsVersion {
		rows = "0::bigint"
	}
	query := "select " + rows + `, f.name, f.digest from dimload.files f left join dimload.runs r on r.id = f.run_id
		where f.table_id = $1 and r.name = any($3) is not true order by r.name = $2 is true, f.run_id`
	return files, t.scan(ctx, query, [][]byte{[]byte(loader), textArray(others)}, 1, 3, func(r row.Row) error {
		files[string(r[1])] = LoadedFile{Rows: pg.BinaryInt(r[0]), Digest: string(r[2])}
		return nil
	})
}

// AddFiles notes that a run loaded files with these digests. rows is nil if they were not counted.
func (t *Table) AddFiles(ctx context.Context, run int64, names, digests []string, rows []int64) error {
	const insert = "insert into dimload.files select $1, $2, * from unnest($3::text[], $4::text[], $5::bigint[])"
	_, err := t.tx.Exec(ctx, insert, t.ID, run, names, digests, rows)
	return pg.Explain(err)
}

// RenewDigest gives a loaded file, whose content is the same, another digest.
// The file still belongs to the run that loaded it.
func (t *Table) RenewDigest(ctx context.Context, name, from, to string) error {
	const update = "update dimload.files set digest = $4 where table_id = $1 and name = $2 and digest = $3"
	_, err := t.tx.Exec(ctx, update, t.ID, name, from, to)
	return pg.Explain(err)
}
