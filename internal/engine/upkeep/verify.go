package upkeep

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Verify checks a Type-2 table with nothing but read access, and calls found with each finding.
func Verify(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, found func(scdtype.Finding) error,
) (scdtype.Verified, error) {
	v := &verifier{found: found}
	err := readAsItIs(ctx, db, d, func(table *reading) error {
		v.layout = table.Layout
		err := table.Run.CheckEnds(ctx, table.Layout, schema.OfDimension(d))
		if _, inclusive := errors.AsType[*target.InclusiveEndsError](err); inclusive {
			v.note(nil, "inclusive ends", err.Error())
		} else if err != nil {
			return err
		}
		return v.checkTable(ctx, table.Run)
	})
	return v.verified, err
}

// verifier goes through a table by key and time, holding one version at a time.
type verifier struct {
	layout       *schema.Layout
	placeholders *roaring64.Bitmap
	hasher       checksum.Hasher

	found    func(scdtype.Finding) error
	err      error
	verified scdtype.Verified
	last     scdtype.Finding

	// number counts the current key's versions. furthest is the one among them that ends last.
	number   int64
	furthest history.Version
}

func (v *verifier) checkTable(ctx context.Context, r *run.Run) (err error) {
	table := v.layout.Table
	if v.placeholders, err = dimension.Placeholders(ctx, r.Table.Ledger); err != nil {
		return err
	}
	if table.Checksum != "" && !v.layout.Trusted && !r.Table.Empty {
		v.note(nil, "unchecked", "dimload cannot tell whether the checksums are right: it did not write them for these columns, "+
			"or this role may not read the dimload schema")
	}
	if err := table.InOrder(ctx, r.Tx, nil, v.checkVersion); err != nil {
		return err
	}
	if err := table.Unidentified(ctx, r.Tx, v.reportUnidentified); err != nil || !r.Table.Ledger.Referenced {
		return err
	}
	facts := reference.Dimension{Run: r, Table: table, Ledger: r.Table.Ledger}
	return facts.Dangling(ctx, func(column string, key row.Value, facts int64) error {
		v.fault(nil, "fact", fmt.Sprintf("%s is %s in %d of its rows, and no version has that %s",
			column, key, facts, table.SurrogateKey.Name))
		return v.err
	})
}

func (v *verifier) fault(about *target.Stored, kind, detail string) {
	v.report(about, scdtype.Finding{Kind: kind, Detail: detail, Fault: true})
}

func (v *verifier) note(about *target.Stored, kind, detail string) {
	v.report(about, scdtype.Finding{Kind: kind, Detail: detail})
}

func (v *verifier) report(about *target.Stored, finding scdtype.Finding) {
	if about != nil {
		for _, part := range about.Values[:v.layout.Table.Keys] {
			finding.Key = append(finding.Key, part.Pointer())
		}
	}
	// Rows that are copies of each other would give one finding several times.
	if reflect.DeepEqual(finding, v.last) {
		return
	}
	v.last = finding
	if finding.Fault {
		v.verified.Faults++
	} else {
		v.verified.Notes++
	}
	if v.err == nil {
		v.err = v.found(finding)
	}
}

func (v *verifier) reportUnidentified(s *target.Stored) error {
	column := v.layout.Table.SurrogateKey.Name
	if s.Unidentified {
		v.fault(s, "surrogate key", fmt.Sprintf("the version from %s has no %s", v.layout.DescribeTime(s.Start), column))
	} else {
		v.fault(s, "surrogate key", fmt.Sprintf("the %s %s is repeated", column, s.SurrogateKey()))
	}
	return v.err
}

func (v *verifier) checkVersion(s *target.Stored) error {
	if v.verified.Keys == 0 || s.IsKeyless(v.layout.Table.Keys) || !v.layout.SameKey(v.furthest.Values, s.Values) {
		v.verified.Keys++
		v.number = 0
	}
	v.verified.Versions++
	v.number++
	v.checkBounds(s)
	if v.number > 1 && s.Start <= s.End {
		v.checkSuccession(s)
	}
	v.checkDerived(s)
	v.checkChecksum(s)
	if v.number == 1 || s.End >= v.furthest.End {
		v.furthest = s.Version
		v.furthest.Values = s.Values.Clone()
	}
	return v.err
}

func (v *verifier) checkBounds(s *target.Stored) {
	at := v.layout.DescribeTime
	switch {
	case s.Start == history.Never:
		v.fault(s, "no bound", fmt.Sprintf("version %s has no start", s.SurrogateKey()))
	case s.End == target.Endless:
		v.fault(s, "no bound",
			fmt.Sprintf("version %s ends in NULL or infinity, but meta.open_end is another value", s.SurrogateKey()))
	case s.End < s.Start:
		v.fault(s, "end before start",
			fmt.Sprintf("version %s starts at %s and ends at %s", s.SurrogateKey(), at(s.Start), at(s.End)))
	}
}

// checkSuccession compares a version with its key's earlier ones.
func (v *verifier) checkSuccession(s *target.Stored) {
	before, at := &v.furthest, v.layout.DescribeTime
	switch {
	case s.End == history.Open && before.End == history.Open:
		v.fault(s, "two active",
			fmt.Sprintf("two versions are active and overlap, from %s and from %s", at(before.Start), at(s.Start)))
	case s.Start < before.End && s.Start < s.End:
		v.fault(s, "overlap", fmt.Sprintf("version %s starts at %s, inside the one from %s",
			s.SurrogateKey(), at(s.Start), at(before.Start)))
	case s.Start > before.End && before.Start <= before.End:
		v.note(s, "gap", fmt.Sprintf("no version holds from %s to %s", at(before.End), at(s.Start)))
	case s.Start == before.End && v.layout.Rules.Same(before.Values, s.Values):
		v.note(s, "equal versions", fmt.Sprintf("no tracked value changes at %s", at(s.Start)))
	}
}

func (v *verifier) checkDerived(s *target.Stored) {
	rules := &v.layout.Rules
	for i := v.layout.Sourced; i < len(s.Values); i++ {
		c := &rules.Columns[i]
		kind := "flag"
		if c.Role == history.Number {
			kind = "version"
		}
		want, follows := rules.Expected(i, &s.Version, v.number)
		if follows && !c.Equal(s.Values[i], want) {
			v.fault(s, kind, fmt.Sprintf("version %s has %s in %s, not %s", s.SurrogateKey(), s.Values[i], c.Name, want))
		}
	}
}

func (v *verifier) checkChecksum(s *target.Stored) {
	// A placeholder is passed over, since the unknown row may be one that the user has inserted.
	if !v.layout.Trusted || v.placeholders.Contains(uint64(s.ID)) {
		return
	}
	// A closed version that another tool wrote has a checksum of its own kind, or none.
	foreign := s.ID <= v.layout.CheckedAfter || s.Sum == checksum.Sum{}
	if s.End != history.Open && foreign || v.layout.Rules.Intact(&v.hasher, &s.Version) {
		return
	}
	v.fault(s, "checksum", fmt.Sprintf("the checksum of version %s does not match its values, so one of them was edited",
		s.SurrogateKey()))
}
