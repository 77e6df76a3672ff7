package run

import "github.com/dimload/dimload/internal/engine/panics"

// Background runs a transaction's bulk writes, one at a time, so that the next
// batch is gathered while the server takes the last. The zero Background is idle.
type Background struct{ done chan error }

// Start waits for the last write, and starts another.
func (b *Background) Start(write func() error) error {
	if err := b.Wait(); err != nil {
		return err
	}
	done := make(chan error, 1)
	b.done = done
	go panics.Catch(write, func(err error) { done <- err })
	return nil
}

// Wait waits for the last write. Nothing else may use the transaction until it returns.
func (b *Background) Wait() error {
	if b.done == nil {
		return nil
	}
	err := <-b.done
	b.done = nil
	return err
}
