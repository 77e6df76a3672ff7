package spill

import "slices"

// View returns the records that the log has now. It can be read while more are appended,
// until the log is closed or reset. It needs no Close of its own.
func (l *Log) View() *Log {
	return &Log{file: l.file, written: l.written, tail: slices.Clone(l.tail)}
}

// Spill frees the log's memory, for an owner of many logs. One that takes little stays as it is.
func (l *Log) Spill() error {
	if cap(l.tail) < memory/16 {
		return nil
	}
	if err := l.write(); err != nil {
		return err
	}
	l.tail = nil
	return nil
}
