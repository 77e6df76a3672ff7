// Package panics keeps a fault in one of a run's goroutines from ending the
// process, or from passing for the end of that goroutine's work.
package panics

import (
	"errors"
	"fmt"
	"runtime/debug"
)

var errExited = errors.New("a goroutine of the run called runtime.Goexit")

// Catch calls work and then, however that ends, done with its error.
func Catch(work func() error, done func(error)) {
	err := errExited
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		done(err)
	}()
	err = work()
}
