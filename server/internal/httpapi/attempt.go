package httpapi

import (
	"context"
	"net"
	"strconv"

	"github.com/ticketd/ticketd/server/internal/service"
)

// revisionHeader lets a client see to it that a request which it has given up on
// never undoes a later one, even if this node never learns that it has hung up.
const revisionHeader = "Ticketd-Revision"

// attempt describes this copy of a call that changes a generator's settings.
func (c *call) attempt() service.Attempt {
	attempt := service.Attempt{Abandoned: c.callerLeft}
	if sent := c.header(revisionHeader); sent != "" {
		revision, err := strconv.ParseUint(sent, 10, 64)
		if attempt.Revision = &revision; err != nil {
			c.invalid("%s must be 0, or the number in an earlier reply, not %.40q", revisionHeader, sent)
		}
	}
	return attempt
}

type connKey struct{}

// ConnContext is for the field of that name in an http.Server.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// callerLeft reports whether the caller has closed its connection. net/http finds
// that out in the background, which may be too late, so this asks the kernel too.
func (c *call) callerLeft() bool {
	conn, _ := c.context().Value(connKey{}).(net.Conn)
	return c.context().Err() != nil || closedByPeer(conn)
}
