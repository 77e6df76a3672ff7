package run

import (
	"path/filepath"
	"regexp"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/scdtype"
)

// ClaimTable notes that the run's dimension or fact loads its table, and refuses if another does
// too and either closes missing keys. counts are those of the input, which has been read.
func (r *Run) ClaimTable(in *Input, closes bool, counts scdtype.Counts) error {
	knownKeys := counts.Unchanged + counts.Changed + counts.Overwritten
	return r.Table.Ledger.AddLoader(ledger.Claim{
		Name: r.Record.Name, Sources: in.sourcesDigest(), Closes: closes,
		Disjoint: !r.Table.Empty && !in.options.Partial && in.Method() != scdtype.MethodWatermark && in.Log() == nil && !in.sources.Backfill && counts.New > 0 && knownKeys == 0,
	})
}

// OtherLoaders returns the names of the dimensions that load the table from other sources than the input's.
func (r *Run) OtherLoaders(in *Input) []string {
	return r.Table.Ledger.OtherLoaders(r.Record.Name, in.sourcesDigest())
}

var digits = regexp.MustCompile(`\d`)

// sourcesDigest identifies what a load reads, whichever files of a drop folder are due. It is "" for a backfill.
func (in *Input) sourcesDigest() string {
	if in.sources.Backfill {
		return ""
	}
	var names [][]byte
	for _, part := range in.Parts {
		name := part.Name
		if absolute, err := filepath.Abs(name); err == nil && !part.Live {
			name = absolute
		}
		if len(in.Files) > 0 {
			folder, file := filepath.Split(name)
			return checksum.Of([]byte(folder + digits.ReplaceAllString(file, ""))).String()
		}
		names = append(names, []byte(name), []byte(part.Selection))
	}
	return checksum.Of(names...).String()
}
