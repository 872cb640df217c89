package resp

import (
	"cmp"
	"unicode/utf8"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

const maxPartitionBytes = 256

// A catchUp is the outcome of waiting for this node's state. One serves all the
// commands that had arrived before it, so a pipeline of unknown keys waits once.
type catchUp struct {
	done       bool
	err        error
	leaderless bool // the leader did not answer either
}

// learn finds out about a key that this node does not know. The leader knows a sequence's
// name, so that is served however far the node is behind. A prefix needs the node's own state.
func (s *session) learn(caller service.Caller, key string) error {
	c := &s.caughtUp
	if c.leaderless || c.done && c.err == nil {
		return c.err
	}
	switch isSequence, err := caller.IsSequence(s.server.ctx, key); {
	case isSequence:
		return nil
	case err != nil:
		*c = catchUp{done: true, err: err, leaderless: true}
	case !c.done:
		*c = catchUp{done: true, err: caller.CatchUp(s.server.ctx)}
	}
	return c.err
}

// counter returns what a key means. One that means nothing is taken for a
// sequence's name, so that the leader has the last word on it.
func (s *session) counter(caller service.Caller, key string) (fsm.Counter, error) {
	counter, known := caller.RedisCounter(key)
	if !known {
		failure := s.learn(caller, key)
		counter, known = caller.RedisCounter(key)
		if !known {
			_, err := caller.Reader(key)
			return counter, cmp.Or(failure, err)
		}
	}
	// Access comes first. Any other answer would tell a caller which prefixes other tenants have.
	_, err := caller.Reader(counter.Name)
	if err != nil {
		return counter, err
	}
	if len(counter.Partition) > maxPartitionBytes {
		return counter, problem.New(problem.Invalid, "a partition has 1 to %d bytes, not %d", maxPartitionBytes, len(counter.Partition))
	}
	if !utf8.ValidString(counter.Partition) { // the HTTP API could neither list nor advance it
		return counter, problem.New(problem.Invalid, "a partition is text in UTF-8, and %.60q is not", counter.Partition)
	}
	return counter, nil
}
