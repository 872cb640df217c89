//go:build !linux

package httpapi

import "net"

// closedByPeer cannot tell without reading from the connection, which net/http does.
func closedByPeer(net.Conn) bool { return false }
