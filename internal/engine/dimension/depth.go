package dimension

const (
	// keysPerFetchedVersion is how many of a cache's keys take the room of one fetched
	// version, for which the rules keep an index of the loads that saw it.
	keysPerFetchedVersion = 8
	minKeysPerFetch       = 64
)

// inFetches divides a batch of keys so that their versions fit in memory, however long
// their histories are. It calls f, which fetches the keys from <= i < to, with each part in turn.
func (s *Store) inFetches(keys int, f func(from, to int) error) error {
	room := s.run.Memory.CacheKeys() / keysPerFetchedVersion
	for from := 0; from < keys; {
		to := from + int(min(int64(keys-from), max(room/s.versionsPerKey(), minKeysPerFetch)))
		if err := f(from, to); err != nil {
			return err
		}
		s.depth = max(1, s.depth, int64(s.fetcher.fetched.Versions.GetCardinality())/int64(to-from))
		from = to
	}
	return nil
}

// versionsPerKey estimates what the next fetch brings: as much as any before it, or at first the table's average.
func (s *Store) versionsPerKey() int64 {
	if s.depth > 0 {
		return s.depth
	}
	state := &s.held.Ledger.State
	return max(1, max(s.held.Catalog.Rows, state.LastVersion)/max(1, state.Active))
}
