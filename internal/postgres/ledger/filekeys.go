package ledger

import (
	"context"
	"fmt"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// fileKeysVersion is the schema's first that has file_keys.
const fileKeysVersion = 6

// FactFile is a drop folder's file of facts. The ledger keeps the hashes of its keys, in chunks.
type FactFile struct {
	// Loader is the fact's name, and Folder the folder's place among its sources.
	Loader string
	Folder int
	// Name is empty for the facts that the table had before any file was noted.
	Name   string
	At     row.Time
	Digest string
}

// FactFiles lists the files whose keys the ledger has. key describes the table's key as it is now.
// Hashes of another key say nothing of the facts, so they are passed over, and with write they are dropped.
func (t *Table) FactFiles(ctx context.Context, key string, write bool) (files []FactFile, _ error) {
	if t.version < fileKeysVersion || t.State.FileKeysOf != key && !write {
		return nil, nil
	}
	if t.State.FileKeysOf != key {
		t.State.FileKeysOf = key
		_, err := t.tx.Exec(ctx, "delete from dimload.file_keys where table_id = $1", t.ID)
		return nil, pg.Explain(err)
	}
	const query = `select folder::bigint, at, loader, name, digest from dimload.file_keys
		where table_id = $1 and chunk = 0`
	err := t.scan(ctx, query, nil, 2, 5, func(r row.Row) error {
		files = append(files, FactFile{
			Folder: int(pg.BinaryInt(r[0])), At: pg.BinaryTime(r[1]),
			Loader: string(r[2]), Name: string(r[3]), Digest: string(r[4]),
		})
		return nil
	})
	return files, err
}

const factFileSQL = "dimload.file_keys where table_id = $1 and loader = $2 and folder = $3 and name = $4"

// FileKeys calls f with each chunk of a file's hashes, which is valid during the call.
func (t *Table) FileKeys(ctx context.Context, file FactFile, f func(hashes []byte) error) error {
	params := [][]byte{row.Text(file.Loader), fmt.Append(nil, file.Folder), row.Text(file.Name)}
	return t.scan(ctx, "select hashes from "+factFileSQL, params, 1, 1, func(r row.Row) error { return f(r[0]) })
}

// DropFileKeys forgets a file's hashes.
func (t *Table) DropFileKeys(ctx context.Context, file FactFile) error {
	_, err := t.tx.Exec(ctx, "delete from "+factFileSQL, t.ID, file.Loader, file.Folder, file.Name)
	return pg.Explain(err)
}

// AddFileKeys stores the next chunk of a file's hashes.
func (t *Table) AddFileKeys(ctx context.Context, file FactFile, hashes []byte) error {
	const insert = `insert into dimload.file_keys
		select $1::int, $2::text, $3::int, $4::text, count(*),
			$5::text::timestamp, $6::text, coalesce($7::bytea, '') from `
	_, err := t.tx.Exec(ctx, insert+factFileSQL,
		t.ID, file.Loader, file.Folder, file.Name, file.At.String(), file.Digest, hashes)
	return pg.Explain(err)
}
