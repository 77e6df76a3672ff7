package pg

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/source"
)

// momentSQL reads where the transactions stand. A crash resets the statistics, and leaves the
// start time alone. An age counts from the next transaction id, or from the transaction's own.
const momentSQL = Reusable + `
	select concat_ws(' ', extract(epoch from pg_postmaster_start_time()), extract(epoch from stats_reset), pg_is_in_recovery()),
		age('3'::xid), txid_snapshot_xmax(s), txid_snapshot_xmin(s),
		(select coalesce(min(id), 0) from txid_snapshot_xip(s) id where id > txid_snapshot_xmin(s)),
		coalesce(case when not pg_is_in_recovery() then txid_current_if_assigned() end, 0)
	from pg_stat_archiver, txid_current_snapshot() s`

// MomentVersion is the first major version that QueueMoment works on.
const MomentVersion = 10

// QueueMoment reads where the server's transactions stand in a statement's snapshot,
// and the transaction's own id, which is 0 if it has none yet.
func QueueMoment(batch *pgx.Batch, m *source.Moment, own *uint64) {
	batch.Queue(momentSQL).QueryRow(func(r pgx.Row) error {
		var age int32
		var unfinished, oldest, second uint64
		if err := r.Scan(&m.Server, &age, &unfinished, &oldest, &second, own); err != nil {
			return fmt.Errorf("read which transactions are open: %w", Explain(err))
		}
		// The snapshot lists no transaction from the first unfinished one on, though some may have begun.
		begun := int32(uint32(age) + 3 - uint32(unfinished))
		m.Next = unfinished + uint64(max(begun, 0))
		for _, id := range []uint64{oldest, second} {
			if id != 0 && id < unfinished {
				m.Running = append(m.Running, id)
			}
		}
		for id := unfinished; id < m.Next && len(m.Running) < 2; id++ {
			m.Running = append(m.Running, id)
		}
		return nil
	})
}
