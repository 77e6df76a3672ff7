package run

import (
	"maps"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/intake"
)

// mostDoubted is how many bad rows of one transaction may wait for a later change to replace them.
const mostDoubted = 20_000

// logRows is what the rows of a log need beyond those of other sources. A nil logRows does nothing.
type logRows struct {
	in *Input
	// doubted has the transaction's bad rows by their keys, and keyless those whose key could not be read.
	// They count only once it has ended, since only a key's last change does.
	transaction uint32
	doubted     map[string]*intake.Bad
	keyless     []*intake.Bad

	hasher checksum.Hasher
	packed []byte
}

func (in *Input) newLogRows() *logRows {
	if in.Log() == nil {
		return nil
	}
	return &logRows{in: in, doubted: map[string]*intake.Bad{}}
}

// arrive takes the next row. It reports false for one that the load must pass over.
func (l *logRows) arrive(r *intake.Row) (matters bool, err error) {
	if l == nil {
		return true, nil
	}
	if r.Rank != l.transaction {
		l.transaction = r.Rank
		if err := l.settle(); err != nil {
			return false, err
		}
	}
	leaves := r.Age == intake.Gone || r.Age == intake.Unknown
	if leaves && r.Bad != nil && (r.Key == nil || r.Bad.Doubtful) {
		// No version has a key that cannot be read, so there is nothing to close.
		// If the transaction has added a row with such a key, this is taken to remove it again.
		l.keyless = l.keyless[:max(len(l.keyless)-1, 0)]
		return false, nil
	}
	// The rows that a lookup makes of one have the same line, and do not replace each other.
	earlier := l.doubted[string(r.Key)]
	if r.Key != nil && earlier != nil && earlier.Line != r.Line {
		delete(l.doubted, string(r.Key))
	}
	l.restoreHashes(r)
	return true, nil
}

// reject is Input.reject, put off until the row's transaction has ended.
func (l *logRows) reject(r *intake.Row) error {
	switch {
	case r.Bad.Fatal || len(l.doubted)+len(l.keyless) >= mostDoubted || l.doubted[string(r.Key)] != nil:
		return l.in.reject(r.Bad)
	case r.Key == nil:
		l.keyless = append(l.keyless, r.Bad)
	default:
		l.doubted[string(r.Key)] = r.Bad
	}
	return nil
}

// settle rejects the bad rows that their transaction has left standing.
func (l *logRows) settle() error {
	if l == nil || len(l.doubted)+len(l.keyless) == 0 {
		return nil
	}
	standing := slices.AppendSeq(l.keyless, maps.Values(l.doubted))
	slices.SortFunc(standing, func(a, b *intake.Bad) int { return int(a.Line - b.Line) })
	l.keyless, l.doubted = nil, map[string]*intake.Bad{}
	for _, bad := range standing {
		if err := l.in.reject(bad); err != nil {
			return err
		}
	}
	return nil
}

// restoreHashes gives a row the hashes of its masked long values, which the log has left out.
func (l *logRows) restoreHashes(r *intake.Row) {
	hashes := l.in.sources.captured.Hashes(r.Line)
	if len(hashes) == 0 || r.Bad != nil || r.Deleted {
		return
	}
	values := l.in.values
	values.Unpack(r.Values)
	for _, hash := range hashes {
		values[l.in.storedAt(hash.Column)] = hash.Value
	}
	l.packed = values.Pack(l.packed[:0])
	r.Values = l.packed
	r.SetSums(l.in.Layout, &l.hasher, values)
}
