package httpserver

import (
	"net"

	"golang.org/x/sys/unix"
)

// closedByPeer reports whether the other end has closed, even if data is still to be read.
func closedByPeer(conn net.Conn) (closed bool) {
	switch conn := conn.(type) {
	case interface{ NetConn() net.Conn }: // TLS, or another wrapper
		return closedByPeer(conn.NetConn())
	case *net.TCPConn:
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { // it fails only if this end has closed, which ends the request
				events, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
				closed = events > 0
			})
		}
	}
	return closed
}
