package run

import (
	"slices"
	"time"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Input is a load's open sources, and the layout of its table for them.
type Input struct {
	Parts []*intake.Part
	// Files has the dated files among the parts, in order.
	Files []source.Snapshot
	// FileRows counts the rows of each of them, once a dimension's load has read them.
	FileRows []int64
	Layout   *schema.Layout
	// NamesErased, if set, reports whether a bad row of a fact names a dimension's erased key.
	NamesErased func(*intake.Bad) bool

	db        *pg.Database
	sources   Sources
	options   scdtype.Options
	due       []chosen
	described []schema.Source
	// narrowEncoding means that the target's encoding is not UTF8.
	narrowEncoding bool
	// memoBytes and unpadded are as in intake.Spec.
	memoBytes int64
	unpadded  map[int]bool
	// stream is nil until Start.
	stream *intake.Stream

	// erased is nil unless the table has erased keys. values is room for a row.
	erased *Erased
	values row.Row
	// erasedIn has the stacked snapshots from which a row of an erased key was dropped.
	erasedIn map[row.Time]bool
	now      time.Time
	// lastLoad is the time of the dimension's newest load, or history.Never.
	lastLoad row.Time

	// behind counts the rows of the age intake.Behind.
	read, rejected, behind int64
	rejects                ledger.Rejects
	// firstRejects has the messages of the first few.
	firstRejects []string
	// readOf counts each part's rows. waiting has the parts with a fact whose dimension lacks its key.
	readOf  []int64
	waiting map[string]bool
	shared  source.Shared

	reading scdtype.Reading
	// trackers has one for each part that is a table or a query, and nil for the others.
	trackers       []*tracker
	targetMoment   source.Moment
	ownTransaction uint64
	// obstacle is why the next load must read everything, or "".
	obstacle string
	// bookmark is nil unless a load of these sources can read by transaction ids, and changes unless this one does.
	bookmark *ledger.Bookmark
	changes  *Changes
	// seals is set with bookmark.
	seals *sealCheck
	// logMark is the bookmark of a captured source.
	logMark *ledger.Bookmark
	// counted means that the bookmark has the table's rows from before the load, to which it adds growth.
	counted bool
	growth  target.Seal
}

// warnings lists the settings that the table or the sources overrule.
func (in *Input) warnings() []string {
	warnings := in.Layout.Warnings
	if in.sources.Watermark.Column != "" && !in.sources.Backfill && len(in.Files) == 0 && !in.Live() {
		warnings = append(warnings, "the watermark has no effect, since no source is a table or a query")
	}
	return warnings
}

// Live reports whether any source is a table or a query.
func (in *Input) Live() bool {
	return slices.ContainsFunc(in.Parts, func(p *intake.Part) bool { return p.Live })
}

// Computed reports whether the rows pass through expressions, lookups or a filter.
func (in *Input) Computed() bool {
	return slices.ContainsFunc(in.Parts, func(p *intake.Part) bool { return p.Computed })
}

// ExpectedRows estimates how many rows the sources have. 0 means unknown.
func (in *Input) ExpectedRows() (rows int64) {
	for _, part := range in.Parts {
		rows += part.Rows
	}
	return rows
}

func (in *Input) close() {
	if in.stream != nil {
		in.stream.Close()
	} else {
		intake.CloseAll(in.Parts)
	}
	for _, t := range in.trackers {
		if t != nil {
			t.release()
		}
	}
	in.shared.Close()
	in.rejects.Close()
}
