package spill

import "slices"

// InBatches calls f with the records, up to size at a time. It may keep them.
func (l *Log) InBatches(size int, f func(records [][]byte) error) error {
	return l.InWeighedBatches(size, func([]byte) int { return 1 }, f)
}

// InWeighedBatches is InBatches for records that stand for unequal amounts of work.
// A batch ends with the record at which its weights reach the limit.
func (l *Log) InWeighedBatches(limit int, weigh func(record []byte) int, f func(records [][]byte) error) error {
	var batch [][]byte
	weight := 0
	err := l.Each(func(record []byte, _ Place) error {
		batch = append(batch, slices.Clone(record))
		weight += weigh(record)
		if weight < limit {
			return nil
		}
		full := batch
		batch, weight = nil, 0
		return f(full)
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return f(batch)
}
