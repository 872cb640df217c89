// Package service serves IDs, codes and snowflakes from a node's memory.
//
// That memory is filled only from the replies to this process's own requests.
// Filling it from the log would hand everything out again at the next restart,
// which replays the log. It is never saved and never given back: a crash burns it.
package service

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

// patience is how long a request waits for memory to be refilled.
const patience = 4800 * time.Millisecond

// Node is what an issuer needs of the cluster.
type Node interface {
	Do(context.Context, fsm.Command) error
	CatchUp(context.Context) error
	State() *fsm.State
	Format() fsm.Format
}

// retryKey returns an idempotency key for a request that has none, and whether the
// cluster's format can keep it apart from the callers' keys.
func retryKey(node Node) (key string, apart bool) {
	return rand.Text(), node.Format() > fsm.FirstFormat
}
