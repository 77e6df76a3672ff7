package run

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/scdtype"
)

// Table is a table that a run holds, with its ledger.
type Table struct {
	Mode    Mode
	Catalog *target.Catalog
	Ledger  *ledger.Table
	// HasLedger means that there is a dimload schema to read.
	HasLedger bool
	// Empty means that the table had no rows, or was not there.
	Empty bool
	// SamplesHold means that the table has both rows that the ledger describes, as it describes them.
	SamplesHold bool

	erasures *ledger.Erasures
}

// Adopting reports whether the table has rows, and none of dimload's loads stands behind them.
func (t *Table) Adopting() bool { return !t.Empty && t.Ledger.LastLoad == history.Never }

// Lock asks for a dimension's table on behalf of a fact.
type Lock struct {
	Table, SurrogateKey string
	// Write means that the run may add rows. Otherwise it only keeps other runs from changing the table.
	Write bool
}

// lockDimensions takes the locks in the order of the tables' names, so that no
// two runs wait for each other. Two Locks on one table share its Table.
func (r *Run) lockDimensions(ctx context.Context, job Job) ([]*Table, error) {
	names, writes := make([]string, len(job.Dimensions)), map[string]bool{}
	relations := map[string]pg.Relation{}
	for i, lock := range job.Dimensions {
		relation, err := pg.Resolve(ctx, r.Tx, lock.Table)
		if err != nil {
			return nil, err
		}
		names[i] = relation.SQL()
		relations[names[i]] = relation
		// The facts of an erased key take the unknown row, which may have to be added.
		if !lock.Write && job.Mode == Write {
			if lock.Write, err = r.hasErasures(ctx, relation); err != nil {
				return nil, err
			}
		}
		writes[names[i]] = writes[names[i]] || lock.Write
	}

	locked := map[string]*Table{}
	inAnyCase := func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) }
	for _, name := range slices.SortedFunc(maps.Keys(writes), inAnyCase) {
		mode := Dry
		if writes[name] {
			mode = job.Mode
		}
		table, err := r.hold(ctx, relations[name], mode)
		if err == nil && mode != job.Mode && table.Ledger.State.Salt != "" {
			// Its first key was erased while this run waited for the lock.
			table, err = r.hold(ctx, relations[name], job.Mode)
		}
		if err != nil {
			return nil, err
		}
		locked[name] = table
	}

	tables := make([]*Table, len(names))
	for i, name := range names {
		tables[i] = locked[name]
	}
	return tables, nil
}

// checkFactTable refuses to load facts into a dimension's table.
func (r *Run) checkFactTable() error {
	t := r.Table
	isSame := func(dimension *Table) bool { return dimension.Catalog.SQL() == t.Catalog.SQL() }
	isFact, hasVersions := len(r.Dimensions) > 0, t.Ledger.State.OpenEnd != ""
	if isFact && (hasVersions || slices.ContainsFunc(r.Dimensions, isSame)) {
		reason := t.Catalog.String() + " is the table of a dimension; name another"
		return &scdtype.SettingError{Path: []string{"table"}, Reason: reason}
	}
	return nil
}

// hold takes a table's lock, and reads what is known of the table.
func (r *Run) hold(ctx context.Context, relation pg.Relation, mode Mode) (*Table, error) {
	relation, err := r.lock(ctx, relation.SQL(), relation, mode)
	if err != nil {
		return nil, err
	}
	return r.describe(ctx, relation, mode)
}

// lock takes the lock of the table that a name was resolved to, and returns the table as it then is.
func (r *Run) lock(ctx context.Context, name string, relation pg.Relation, mode Mode) (pg.Relation, error) {
	if mode == Read {
		return relation, nil
	}
	return pg.LockTable(ctx, r.Tx, name, relation, mode == Write)
}

// describe reads what the catalog and the ledger know of a table.
func (r *Run) describe(ctx context.Context, relation pg.Relation, mode Mode) (_ *Table, err error) {
	var batch pgx.Batch
	var candidates []*ledger.Table
	version := r.version
	if version > 0 && mode != Read {
		ledger.QueueCandidates(&batch, r.Tx, version, relation, &candidates)
	} else if candidates, version, err = r.candidates(ctx, relation, mode); err != nil {
		return nil, err
	}
	t := &Table{Mode: mode, Ledger: ledger.Unknown(r.Tx, version, relation), HasLedger: version > 0}
	if t.Catalog, err = target.InspectWith(ctx, r.Tx, relation, &batch); err != nil {
		return nil, err
	}
	if err := t.identify(ctx, r.Tx, version, candidates); err != nil || mode != Write {
		return t, err
	}
	return t, t.Ledger.Bind(ctx)
}

// candidates returns the entries that may be a table's, and the version of the
// dimload schema. That is 0 if there is none, or none that a run which only reads may see.
func (r *Run) candidates(
	ctx context.Context, relation pg.Relation, mode Mode,
) (entries []*ledger.Table, version int, err error) {
	const insufficientPrivilege = "42501"
	version = r.version
	if version == 0 {
		version, _, err = ledger.Version(ctx, r.Tx)
	}
	if err == nil && version > 0 {
		entries, err = ledger.Candidates(ctx, r.Tx, version, relation)
	}
	if mode == Read && pg.Code(err) == insufficientPrivilege && !ledger.HidesRows(err) {
		_, err = r.Tx.Exec(ctx, "rollback to ledger")
		return nil, 0, err
	}
	r.version = version
	return entries, version, err
}

// hasErasures reports, before any lock is taken, whether a key of a table has been erased.
func (r *Run) hasErasures(ctx context.Context, relation pg.Relation) (bool, error) {
	entries, _, err := r.candidates(ctx, relation, Dry)
	return slices.ContainsFunc(entries, func(entry *ledger.Table) bool { return entry.State.Salt != "" }), err
}

// NeedsAnalyze reports whether a run has added so many rows to a table that the
// next run's searches would be planned badly without new statistics.
func NeedsAnalyze(added, before int64) bool { return added > 1000+before/2 }
