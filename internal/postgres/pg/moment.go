package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/source"
)

// momentSQL reads where the transactions stand. A crash resets the statistics, and leaves the
// start time alone. An age counts from the next transaction id, or from the transaction's own.
const momentSQL = `
	select concat_ws(' ', extract(epoch from pg_postmaster_start_time()), extract(epoch from stats_reset), pg_is_in_recovery()),
		age('3'::xid), txid_snapshot_xmax(s), txid_snapshot_xmin(s),
		(select min(id) from txid_snapshot_xip(s) id where id > txid_snapshot_xmin(s)),
		case when not pg_is_in_recovery() then txid_current_if_assigned() end
	from pg_stat_archiver, txid_current_snapshot() s`

// MomentVersion is the first major version that ReadMoment works on.
const MomentVersion = 10

// ReadMoment returns where the server's transactions stand in a statement's snapshot, and the
// transaction's own id, or 0 if it has none yet.
func ReadMoment(ctx context.Context, tx pgx.Tx) (m source.Moment, own uint64, err error) {
	var age int32
	var unfinished, oldest uint64
	var second, assigned *uint64
	if err := tx.QueryRow(ctx, momentSQL).Scan(&m.Server, &age, &unfinished, &oldest, &second, &assigned); err != nil {
		return m, 0, fmt.Errorf("read which transactions are open: %w", Explain(err))
	}
	// The snapshot lists no transaction from the first unfinished one on, though some may have begun.
	begun := int32(uint32(age) + 3 - uint32(unfinished))
	m.Next = unfinished + uint64(max(begun, 0))
	if oldest < unfinished {
		m.Running = append(m.Running, oldest)
	}
	if second != nil {
		m.Running = append(m.Running, *second)
	}
	for id := unfinished; id < m.Next && len(m.Running) < 2; id++ {
		m.Running = append(m.Running, id)
	}
	if assigned != nil {
		own = *assigned
	}
	return m, own, nil
}
