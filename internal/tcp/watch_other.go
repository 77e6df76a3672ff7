//go:build !linux

package tcp

import (
	"net"
	"time"
)

// watch leaves unanswered data to the system's own limit.
func watch(conn *net.TCPConn, _ time.Duration) net.Conn { return conn }
