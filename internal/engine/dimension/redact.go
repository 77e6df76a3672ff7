package dimension

import (
	"context"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Redaction takes the values of some columns out of the table and the ledger, for good.
// Since values can be tried out against a checksum, it renews those of the versions too.
type Redaction struct {
	// Positions are those of the columns.
	Positions []int
	// Key is the one key that it is for, and Erasure that key as the ledger has it. Both are nil for all keys.
	Key     row.Row
	Erasure *ledger.Erasure

	// masks means that values become their hashes, and not NULL.
	masks bool
}

// alter gives the table the columns that the run needs, and masks those that are still clear.
func (s *Store) alter(ctx context.Context) error {
	if len(s.table.Clear) == 0 {
		return s.table.Alter(ctx, s.run.Tx)
	}
	masking := Redaction{masks: true}
	for _, c := range s.table.Clear {
		masking.Positions = append(masking.Positions, c.Position)
	}
	if _, err := s.Redact(ctx, masking); err != nil {
		return err
	}
	// No undo takes it back, so it does not count as the load's.
	s.wrote = false
	s.held.SamplesHold = false
	s.layout.Trusted = s.table.Checksum != ""
	s.held.Ledger.State.Recipe.After, s.Planner.SummedAfter = 0, 0
	return nil
}

// finishMasking masks the table for a load that had no snapshot to write.
func (s *Store) finishMasking(ctx context.Context) error {
	if len(s.table.Clear) == 0 {
		return nil
	}
	return s.prepare(ctx)
}

// Redact applies a redaction, and returns how many versions had any of its values.
func (s *Store) Redact(ctx context.Context, r Redaction) (versions int64, err error) {
	// The new values wait on disk, since the connection is busy with the query that reads the old ones.
	var redacted spill.Log
	defer redacted.Close()
	versions, err = s.readRedacted(ctx, r, &redacted)
	if err != nil || !s.writes() {
		return versions, err
	}
	names := make([]string, len(r.Positions))
	for i, position := range r.Positions {
		names[i] = s.table.Values[position].Name
	}
	inLedger := ledger.Redaction{Name: s.run.Record.Name, Columns: names, Erasure: r.Erasure, Mark: "(erased)"}
	if r.masks {
		inLedger.Mark, inLedger.Replace = "(masked)", s.imageMasker()
		if err := s.table.Alter(ctx, s.run.Tx); err != nil {
			return 0, err
		}
		s.table.Clear = nil
	}
	if err := s.writeRedacted(ctx, r, &redacted); err != nil {
		return 0, err
	}
	if err := s.held.Ledger.Redact(ctx, inLedger); err != nil {
		return 0, err
	}
	if s.table.Checksum != "" {
		names = append(names, s.table.Checksum)
	}
	return versions, s.table.AnalyzeColumns(ctx, s.run.Tx, names)
}

// imageMasker returns the function that masks a value of a column that is still clear.
func (s *Store) imageMasker() func(column, value string) string {
	hasher, types := s.table.MaskKey.NewHasher(), map[string]*row.Type{}
	for _, c := range s.table.Clear {
		types[s.table.Values[c.Position].Name] = &c.Type
	}
	return func(column, value string) string { return string(hasher.Append(nil, types[column], row.Text(value))) }
}

// readRedacted logs the versions that change, with their new checksums and only the redacted values.
func (s *Store) readRedacted(ctx context.Context, r Redaction, log *spill.Log) (versions int64, err error) {
	var hasher checksum.Hasher
	var record []byte
	var read int64
	rules, replacements := &s.layout.Rules, make(row.Row, len(r.Positions))
	redact := func(v *target.Stored) error {
		read++
		s.report(scdtype.Progress{Rows: read, Total: s.table.Rows})
		hadValue := false
		for i, position := range r.Positions {
			hadValue = hadValue || v.Values[position] != nil
			if !r.masks {
				v.Values[position] = nil
			}
			replacements[i] = v.Values[position]
		}
		if hadValue {
			versions++
		}
		sum := rules.Sum(&hasher, v.Values, rules.Summed)
		// Masking changes the checksums' recipe, which all versions must then follow.
		if !hadValue && (!r.masks || sum == v.Sum) || !s.writes() {
			return nil
		}
		redacted := history.Version{ID: v.ID, Start: v.Start, End: v.End, Sum: sum, Values: replacements}
		record = appendVersion(record[:0], &redacted, v.Handle)
		_, err := log.Append(record)
		return err
	}
	if r.Key == nil {
		err = s.table.All(ctx, s.run.Tx, redact)
	} else {
		err = s.table.InOrder(ctx, s.run.Tx, r.Key, redact)
	}
	return versions, err
}

// forgotten stands for an old value in an update. No text has a zero byte, so it differs from any new one.
var forgotten = row.Value{0}

func (s *Store) writeRedacted(ctx context.Context, r Redaction, log *spill.Log) error {
	width := len(s.table.Values)
	old, values, replacements := make(row.Row, width), make(row.Row, width), make(row.Row, len(r.Positions))
	for _, position := range r.Positions {
		old[position] = forgotten
	}
	var written int64
	limit := s.batchLimit()
	err := log.Each(func(record []byte, _ spill.Place) error {
		v, handle := readVersion(record, replacements)
		for i, position := range r.Positions {
			values[position] = replacements[i]
		}
		v.Values = values
		if handle != nil {
			s.filling.table.Handles[v.ID] = string(handle)
		}
		s.filling.table.Update(&history.Version{Start: v.Start, End: v.End, Values: old}, &v)
		s.filling.bytes += len(record)
		s.wrote = true
		written++
		s.report(scdtype.Progress{Rows: written, Total: s.table.Rows})
		if written%int64(limit.keys) != 0 && s.filling.bytes < limit.bytes {
			return nil
		}
		return s.Flush(ctx)
	})
	if err != nil {
		return err
	}
	return s.FlushAndWait(ctx)
}

// progressRows is how many versions go by between two reports.
const progressRows = 8192

func (s *Store) report(progress scdtype.Progress) {
	if s.progress != nil && progress.Rows%progressRows == 0 {
		s.progress(progress)
	}
}
