package fsm

import (
	"sync"

	"github.com/ticketd/ticketd/internal/wire"
)

// State is everything that the nodes replicate. It is safe for concurrent use.
//
// Its exported readers show this node's copy, which may be stale and is empty
// after a restart. They may stop a node from serving something. They must never
// be the ground for "no such generator" or "not used": ask the leader.
type State struct {
	mu sync.RWMutex
	contents
}

type contents struct {
	index      uint64 // of the last entry applied
	nowMS      int64  // the leader's time in that entry
	generators map[Kind]*registry
	expelled   []string // IDs of removed nodes, in the order of removal
	tokens     tokenTable
	totals     totals
}

// totals count, over all generators, what Limits bound.
type totals struct {
	generators, partitions, aliases, keys int64
}

// A txn is what a command sees: the state, locked, and the entry it came in.
type txn struct {
	*contents
	Header
	leader *Leader // set only for a query, which gets no header but NowMS
}

// New returns an empty state.
func New() *State { return &State{contents: emptyContents()} }

func emptyContents() contents {
	c := contents{generators: map[Kind]*registry{}}
	for kind := range kinds {
		c.generators[kind] = &registry{byName: map[string]generator{}}
	}
	return c
}

// Index returns the log index of the last entry applied.
func (s *State) Index() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index
}

// Apply runs the commands of a log entry and returns a result for each. An
// error means that the entry is unreadable: nothing has changed, and the node
// must halt.
func (s *State) Apply(index uint64, data []byte) ([][]byte, error) {
	var e entry
	if err := wire.Read(data, e.fields); err != nil {
		return nil, err
	}
	cmds := make([]Command, len(e.requests))
	for i, request := range e.requests {
		var err error
		if cmds[i], err = decode(request); err != nil {
			return nil, err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.index, s.nowMS = index, e.NowMS
	t := &txn{contents: &s.contents, Header: e.Header}
	results := make([][]byte, len(cmds))
	for i, cmd := range cmds {
		results[i] = encodeResult(cmd, cmd.apply(t))
	}
	return results, nil
}
