package scdtype

import (
	"sync"
	"time"
)

// SharedTime gives several loads one time: the database's clock when the first of
// them has its lock. The zero value is ready for use, by any number of goroutines.
type SharedTime struct {
	once sync.Once
	at   time.Time
}

// Take returns the shared time, which the first call sets to now. A nil SharedTime returns now.
func (s *SharedTime) Take(now time.Time) time.Time {
	if s == nil {
		return now
	}
	s.once.Do(func() { s.at = now })
	return s.at
}
