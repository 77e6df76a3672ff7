package replication

import (
	"io"
	"time"
)

// The server sends each change by itself. A client that keeps up is woken for every one, which
// costs both sides more than the changes do. So in a burst the client lets some gather.
const (
	// burstReads is how many reads must follow each other closely to make a burst.
	burstReads = 16
	gatherFor  = 2 * time.Millisecond
)

// gatherer is a reader that pauses between the reads of a burst.
type gatherer struct {
	io.Reader
	// burst counts the last reads that emptied the socket, and hardly waited.
	burst int
}

func (g *gatherer) Read(p []byte) (int, error) {
	if g.burst >= burstReads {
		time.Sleep(gatherFor)
	}
	began := time.Now()
	n, err := g.Reader.Read(p)
	g.burst++
	if n == len(p) || time.Since(began) > gatherFor {
		g.burst = 0
	}
	return n, err
}
