package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Table is the ledger of one table, within a transaction.
type Table struct {
	tx      pgx.Tx
	rewound bool
	// ID is 0 if the ledger does not know the table. It then reads as empty.
	ID    int32
	State State
	// Referenced is false if no facts are known to point to the table.
	Referenced bool
	// LastLoad and LastSnapshot are the newest times of the loads that stand, and
	// of those among them that are not feeds, or history.Never.
	LastLoad, LastSnapshot row.Time
}

// State is what the last run knew of a table. Its JSON form is stored.
type State struct {
	// Storage changes when the table is truncated, rewritten or made anew.
	// Witness and Eldest name its last and first rows, by which to tell whether
	// the rows are still the same ones.
	Storage string   `json:"storage,omitempty"`
	Witness []string `json:"witness,omitempty"`
	Eldest  []string `json:"eldest,omitempty"`

	Key []string `json:"key,omitempty"`
	// Columns has the loaded columns, each with the run that first loaded it.
	Columns map[string]int64 `json:"columns,omitempty"`
	// Derived has what each derived column was last computed from.
	Derived map[string]string `json:"derived,omitempty"`
	Recipe  Recipe            `json:"recipe"`
	// SourceTypes has each database source's column types.
	SourceTypes map[string]map[string]string `json:"source_types,omitempty"`

	// OpenEnds are the table's own spellings of the setting OpenEnd.
	OpenEnd  string   `json:"open_end,omitempty"`
	OpenEnds []string `json:"open_ends,omitempty"`
	// Flags are the current flag's values on active and on closed versions.
	Flags [2]string `json:"flags,omitzero"`

	// LastVersion and LastEvent are the highest surrogate key and event ID issued.
	LastVersion int64 `json:"last_version,omitempty"`
	LastEvent   int64 `json:"last_event,omitempty"`
	// Active is about how many keys are active.
	Active     int64       `json:"active,omitempty"`
	Watermarks []Watermark `json:"watermarks,omitempty"`

	// Settings are those of the last load of a dimension.
	Settings *scdtype.StoredSettings `json:"settings,omitempty"`
}

// Recipe says how the active versions' checksums were computed.
type Recipe struct {
	Encoding int    `json:"encoding"`
	Into     string `json:"into"`
	// After is the last surrogate key from before the recipe, whose closed versions may follow another.
	After int64 `json:"after"`
	// Columns and Types are in the order of the encoding.
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
}

// Watermark is how far one source has been read.
type Watermark struct {
	Source string `json:"source"`
	Column string `json:"column"`
	Type   string `json:"type"`
	Value  string `json:"value"`
}

// Unknown returns the ledger of a table that has none.
func Unknown(tx pgx.Tx) *Table {
	return &Table{tx: tx, LastLoad: history.Never, LastSnapshot: history.Never}
}

// Open reads a table's ledger. The schema must be current.
func Open(ctx context.Context, tx pgx.Tx, table pg.Relation) (*Table, error) {
	t := Unknown(tx)
	var state, snapshot, feed []byte
	err := tx.QueryRow(ctx, `
		select id, state, exists (select from dimload.fact_references where dimension_schema = $1 and dimension_table = $2),
			(select coalesce(max(at), '-infinity')::text from dimload.observations where table_id = t.id and not feed and not undone),
			(select coalesce(max(at), '-infinity')::text from dimload.observations where table_id = t.id and feed and not undone)
		from dimload.tables t where schema_name = $1 and table_name = $2`, table.Schema, table.Name).Scan(&t.ID, &state, &t.Referenced, &snapshot, &feed)
	if errors.Is(err, pgx.ErrNoRows) {
		t.Referenced = table.OID != 0 // facts may point to a table that another tool loads
		return t, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the ledger of %s: %w", table, pg.Explain(err))
	}
	lastSnapshot, snapshotErr := row.ParseTime(snapshot, nil)
	lastFeed, feedErr := row.ParseTime(feed, nil)
	t.LastSnapshot, t.LastLoad = lastSnapshot, max(lastSnapshot, lastFeed)
	if err := errors.Join(snapshotErr, feedErr, json.Unmarshal(state, &t.State)); err != nil {
		return nil, fmt.Errorf("read the ledger of %s: %w", table, err)
	}
	return t, nil
}

// Enter gives a table its place in the ledger, unless it has one.
func (t *Table) Enter(ctx context.Context, table pg.Relation) error {
	if t.ID != 0 {
		return nil
	}
	err := t.tx.QueryRow(ctx, "insert into dimload.tables (schema_name, table_name) values ($1, $2) returning id", table.Schema, table.Name).Scan(&t.ID)
	if err != nil {
		return fmt.Errorf("enter %s in the ledger: %w", table, pg.Explain(err))
	}
	return nil
}

// Forget drops all that was observed of a table whose rows are gone. Its runs
// stay listed but cannot be undone, and its surrogate keys are not issued again.
// Without write, only this Table forgets.
func (t *Table) Forget(ctx context.Context, write bool) error {
	t.State, t.LastLoad, t.LastSnapshot = State{LastVersion: t.State.LastVersion, SourceTypes: t.State.SourceTypes}, history.Never, history.Never
	if !write || t.ID == 0 {
		t.ID = 0
		return nil
	}
	sql := fmt.Sprintf("update dimload.runs set table_id = null where table_id = %d", t.ID)
	for _, name := range []string{"observations", "journal", "events", "images", "files", "handles"} {
		sql += fmt.Sprintf("; delete from dimload.%s where table_id = %d", name, t.ID)
	}
	_, err := t.tx.Exec(ctx, sql)
	return pg.Explain(err)
}

// Rewind forgets how far the sources were read, so that the next load reads all of them.
func (t *Table) Rewind(ctx context.Context, write bool) error {
	if t.State.Watermarks, t.rewound = nil, true; !write {
		return nil
	}
	_, err := t.tx.Exec(ctx, "delete from dimload.files where table_id = $1", t.ID)
	return pg.Explain(err)
}

// Files returns the digest with which each file of a drop folder was last loaded.
func (t *Table) Files(ctx context.Context) (map[string]string, error) {
	files := map[string]string{}
	if t.rewound {
		return files, nil
	}
	return files, t.scan(ctx, "select name, digest from dimload.files where table_id = $1 order by run_id", nil, 0, 2, func(r row.Row) error {
		files[string(r[0])] = string(r[1])
		return nil
	})
}

// AddFiles notes that a run loaded files with these digests.
func (t *Table) AddFiles(ctx context.Context, run int64, names, digests []string) error {
	_, err := t.tx.Exec(ctx, "insert into dimload.files select $1, $2, * from unnest($3::text[], $4::text[])", t.ID, run, names, digests)
	return pg.Explain(err)
}

// scan runs a query whose $1 is the table's ID.
func (t *Table) scan(ctx context.Context, query string, params [][]byte, binary, columns int, f func(row.Row) error) error {
	if t.ID == 0 {
		return nil
	}
	return pg.Scan(ctx, t.tx, query, append([][]byte{strconv.AppendInt(nil, int64(t.ID), 10)}, params...), binary, columns, f)
}
