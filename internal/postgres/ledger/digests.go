package ledger

import (
	"context"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// RenewDigest gives a loaded file, whose content is the same, another digest.
// The file still belongs to the run that loaded it.
func (t *Table) RenewDigest(ctx context.Context, name, from, to string) error {
	const update = "update dimload.files set digest = $4 where table_id = $1 and name = $2 and digest = $3"
	_, err := t.tx.Exec(ctx, update, t.ID, name, from, to)
	return pg.Explain(err)
}
