package target

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Seal is what a load knew of a table's rows. With their transaction ids,
// it shows whether anyone but dimload has written to them. Its JSON form is stored.
type Seal struct {
	// Rows is how many there were, and LastKey their highest surrogate key, if that is a growing number.
	Rows    int64 `json:"rows"`
	LastKey int64 `json:"last_key,omitempty"`
	// TableRows is how many rows the whole table had, or 0 if that is not known.
	TableRows int64 `json:"table_rows,omitempty"`
	// Unkeyed grows whenever a run adds a row that LastKey cannot tell. In a count, that would hide a deleted one.
	Unkeyed int64 `json:"unkeyed,omitempty"`
}

// Sealed is the rows of a table that a Seal is about.
type Sealed struct {
	Table *Catalog
	// Where is a condition on the table t, or "" for all rows.
	Where string
	// Key is the surrogate key if it is a growing number. Rows that runs have added since can then be told.
	Key string
}

// ActiveRows returns the active versions, as the rows to seal.
func (t *Table) ActiveRows() Sealed {
	sealed := Sealed{Table: t.Catalog, Where: t.ActiveSQL()}
	if t.Numbered() && !t.Descending {
		sealed.Key = t.SurrogateKey.Name
	}
	return sealed
}

// Writers says which transactions may have written to a table since it was sealed.
type Writers struct {
	// Horizon is the oldest of them, and Run the run that made the Seal.
	Horizon uint64
	Run     int64
}

// foreignSQL is the condition for a row that a transaction from a horizon on has written, other than a run's.
// A run's record is written by the same transaction as its rows. Runs that began a little earlier
// are included, since a long transaction holds the horizon back. Ages wrap around as ids do.
// A merged run lists its transactions, in a column that an older ledger lacks. The name then means the fallback.
// The CASE has the cheap test, which nearly all rows fail, come first.
const foreignSQL = `case when age(t.xmin) <= (select age('%[1]d'::xid))
	then age(t.xmin) >= (select age((txid_snapshot_xmax(txid_current_snapshot()) %% 4294967296)::text::xid))
	and t.xmin not in (select unnest(array(
		select xmin from dimload.runs where id > %[2]d - 1000 and age(xmin) <= age('%[1]d'::xid)
		union all select unnest(merged)::text::xid from (select null::bigint[] as transactions) fallback, lateral (
			select transactions as merged from dimload.runs where age(xmin) <= age('%[1]d'::xid) and id > %[2]d - 100000) runs)))
	end`

// Check returns the rows' Seal as it is now, and whether they are those of an old one but for what runs have written.
func (s Sealed) Check(ctx context.Context, tx pgx.Tx, old Seal, since Writers) (now Seal, intact bool, err error) {
	if !s.Table.Exists() {
		return Seal{}, old.Rows == 0, nil
	}
	rows := s.Table.SQL() + " t where " + cmp.Or(s.Where, "true")
	added, foreign, scanned := "select 0, 0::bigint", "false", rows
	if s.Key != "" {
		const sql = "select count(*), coalesce(max(t.%s), 0)::bigint from %s and t.%[1]s > %[3]d"
		added = fmt.Sprintf(sql, pg.Quote(s.Key), rows, old.LastKey)
	}
	if since.Run != 0 {
		foreign = fmt.Sprintf(foreignSQL, uint32(since.Horizon), since.Run)
	}
	// A row's transaction id is much quicker to get at than its last column, so most tables are scanned whole.
	scansTable := since.Run != 0 && s.Where != "" && s.Table.Rows <= 3*old.Rows
	if scansTable {
		scanned = s.Table.SQL() + " t"
	}

	var scannedRows, foreignRows, addedRows int64
	var batch pgx.Batch
	scan := fmt.Sprintf("select count(*), count(*) filter (where %s) from %s", foreign, scanned)
	batch.Queue(scan).QueryRow(func(r pgx.Row) error { return r.Scan(&scannedRows, &foreignRows) })
	batch.Queue(added).QueryRow(func(r pgx.Row) error { return r.Scan(&addedRows, &now.LastKey) })
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return now, false, fmt.Errorf("read %s: %w", s.Table, pg.Explain(err))
	}
	now.LastKey = max(now.LastKey, old.LastKey)

	switch {
	case !scansTable:
		now.Rows = scannedRows
	case foreignRows == 0 && old.TableRows > 0 && scannedRows-addedRows == old.TableRows:
		// No row was written or deleted, so the sealed ones need no count of their own.
		now.Rows, now.TableRows = old.Rows+addedRows, scannedRows
	default:
		now.TableRows = scannedRows
		if err := tx.QueryRow(ctx, "select count(*) from "+rows).Scan(&now.Rows); err != nil {
			return now, false, fmt.Errorf("read %s: %w", s.Table, pg.Explain(err))
		}
	}
	return now, foreignRows == 0 && now.Rows-addedRows == old.Rows, nil
}
