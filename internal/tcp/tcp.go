// Package tcp dials connections that end when the other machine has vanished,
// and never because the program on it is slow.
package tcp

import (
	"context"
	"net"
	"time"
)

// DefaultPatience is how long a machine may stay silent. A server that begins to send just before it
// would have given up waits as long again, and twice this still frees a run's locks within two minutes.
const DefaultPatience = 45 * time.Second

// Dialer makes connections that give up on a silent machine.
type Dialer struct {
	// Timeout bounds the connecting.
	Timeout time.Duration
	// Patience is how long data that was sent may go unanswered.
	Patience time.Duration
	// KeepAlive covers the times when there is nothing to send.
	KeepAlive net.KeepAliveConfig
}

// NewDialer returns a Dialer whose keepalives have the same patience, to a few seconds.
func NewDialer(timeout, patience time.Duration) Dialer {
	// Systems count keepalives in whole seconds.
	pause := max(time.Second, (patience / 5).Round(time.Second))
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: pause, Interval: pause, Count: 4}
	return Dialer{Timeout: timeout, Patience: patience, KeepAlive: keepAlive}
}

// Dial connects as net.Dialer does, to a Unix socket too.
func (d Dialer) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: d.Timeout, KeepAlive: -1, KeepAliveConfig: d.KeepAlive}
	conn, err := dialer.DialContext(ctx, network, address)
	if overTCP, ok := conn.(*net.TCPConn); ok {
		return watch(overTCP, d.Patience), nil
	}
	return conn, err
}
