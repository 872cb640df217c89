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
	done bool
	err  error
}

// counter returns what a key means. One that means nothing is taken for a
// sequence's name, so that the leader has the last word on it.
func (s *session) counter(caller service.Caller, key string) (fsm.Counter, error) {
	counter, known := caller.RedisCounter(key)
	if !known {
		if !s.caughtUp.done {
			s.caughtUp = catchUp{true, caller.CatchUp(s.server.ctx)}
		}
		if counter, known = caller.RedisCounter(key); !known {
			_, err := caller.Reader(key)
			return counter, cmp.Or(s.caughtUp.err, err)
		}
	}
	if len(counter.Partition) > maxPartitionBytes {
		return counter, problem.New(problem.Invalid, "a partition has 1 to %d bytes, not %d", maxPartitionBytes, len(counter.Partition))
	}
	if !utf8.ValidString(counter.Partition) { // the HTTP API could neither list nor advance it
		return counter, problem.New(problem.Invalid, "a partition is text in UTF-8, and %.60q is not", counter.Partition)
	}
	return counter, nil
}
