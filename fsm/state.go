package fsm

import "sync"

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
	format     Format
	index      uint64 // of the last entry applied
	nowMS      int64  // the leader's time in that entry
	hash       runningHash
	generators map[Kind]*registry
	expelled   []string // IDs of removed nodes, in the order of removal
	tokens     tokenTable
	totals     totals
	retryKeys  keyTable
	archive    archiveState

	// Not saved.
	keyHolders    keyHolders
	redisPrefixes redisPrefixes
	wants         map[generatorID]want // at most one for each generator
	views         uint64               // how many have been taken
	doubted       uint64               // the index of an entry that was applied in doubt
	incomplete    bool                 // see Install
}

// totals count, over all generators, what Limits bound.
type totals struct {
	generators, partitions, aliases, keys int64
	ledgerRows                            int64 // not saved, but counted anew
}

// A txn is what a command sees: the state, locked, and the entry it came in.
type txn struct {
	*contents
	Header
	leader  *Leader // set only for a query, which gets no header but NowMS
	inDoubt bool    // the entry may never have been committed
	onTrial bool    // the state is an empty copy, in which a definition is compared with one that exists
	sights
}

// New returns an empty state, in the first format.
func New() *State { return &State{contents: emptyContents()} }

func emptyContents() contents {
	c := contents{format: FirstFormat, generators: map[Kind]*registry{}, retryKeys: keyTable{keep: keptRetryKeys}}
	c.tokens.byHash, c.wants = map[TokenHash]Token{}, map[generatorID]want{}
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
	return s.apply(index, data, false)
}

// ApplyInDoubt is Apply for an entry that may never have been committed. What it
// grants is burned, and is not kept under an idempotency key: another leader may
// have granted the same to someone else, and a retry would be handed it again.
func (s *State) ApplyInDoubt(index uint64, data []byte) error {
	_, err := s.apply(index, data, true)
	return err
}

func (s *State) apply(index uint64, data []byte, inDoubt bool) ([][]byte, error) {
	header, cmds, err := readEntry(data)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.incomplete {
		return nil, errIncomplete
	}
	if inDoubt {
		s.doubted = index
		s.disputeGrowth((*codeSpace).currentLength)
	}
	s.index, s.nowMS = index, header.NowMS
	s.noteHeader(header)
	t := &txn{contents: &s.contents, Header: header, inDoubt: inDoubt}
	results := make([][]byte, len(cmds))
	for i, cmd := range cmds {
		results[i] = cmd.run(t)
	}
	if s.format >= sinceRunningHash {
		s.hash = s.hash.add(index, data, results)
	}
	return results, nil
}
