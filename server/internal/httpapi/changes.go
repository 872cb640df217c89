package httpapi

import (
	"context"
	"net"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// revisionHeader lets a client see to it that a request which it has given up on
// never undoes a later one, even if this node never learns that it has hung up.
const revisionHeader = "Ticketd-Revision"

// changeGenerator runs a command that could undo a later one if it came late, as
// it does when a client turns from a paused node to another and the first wakes.
// It goes ahead only on a revision that was read while the caller still waited.
func (c *call) changeGenerator(change fsm.Change) error {
	guarded := &fsm.IfUnchanged{Change: change}
	sent := c.header(revisionHeader)
	if sent != "" {
		var err error
		if guarded.Revision, err = strconv.ParseUint(sent, 10, 64); err != nil {
			c.invalid("%s must be 0, or the number in an earlier reply, not %.40q", revisionHeader, sent)
		}
	}
	for !c.callerLeft() {
		if c.api.Node.Format() == fsm.FirstFormat { // it keeps no revisions
			return c.do(change)
		}
		if err := c.do(guarded); err != nil || !guarded.Outdated {
			return err
		}
		if sent != "" {
			c.w.Header().Set(revisionHeader, strconv.FormatUint(guarded.Revision, 10))
			return problem.New(problem.Outdated, "the generator has changed since that revision; if the request still stands, send it with %s: %d", revisionHeader, guarded.Revision)
		}
	}
	return errCallerLeft
}

var errCallerLeft = problem.New(problem.Invalid, "the connection was closed before the change was made, so it was not; keep it open until the reply")

// changeEverywhere also gives the other nodes time to learn of the change.
func (c *call) changeEverywhere(change fsm.Change) error {
	err := c.changeGenerator(change)
	if err == nil {
		c.api.Node.Settle(c.context())
	}
	return err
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
