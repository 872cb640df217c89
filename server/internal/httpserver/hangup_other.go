//go:build !linux

package httpserver

import "net"

// closedByPeer cannot tell without reading from the connection, which Conn.Watch does.
func closedByPeer(net.Conn) bool { return false }
