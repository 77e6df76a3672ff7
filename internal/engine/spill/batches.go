package spill

import "slices"

// InBatches calls f with the records, up to size at a time. It may keep them.
func (l *Log) InBatches(size int, f func(records [][]byte) error) error {
	var batch [][]byte
	err := l.Each(func(record []byte, _ Place) error {
		batch = append(batch, slices.Clone(record))
		if len(batch) < size {
			return nil
		}
		full := batch
		batch = nil
		return f(full)
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return f(batch)
}
