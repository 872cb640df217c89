package stock

import (
	"context"
	"slices"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

var idPace = pace{minSpare: 32, maxSpare: 1 << 20, quick: 5 * time.Second, slow: time.Minute}

// NewIDs returns the stock of the sequences. The IDs that it serves of each one rise.
func NewIDs(node Node, flow *Flow) *Stock[int64] {
	newShelf := func(name string) shelf[int64] { return &idShelf{node: node, flow: flow, name: name} }
	return &Stock[int64]{pace: idPace, flow: flow, noRefill: errNoRefill("IDs"), newShelf: newShelf}
}

// An idShelf is what a node holds of one sequence.
type idShelf struct {
	node Node
	flow *Flow
	name string

	blocks  []fsm.Block // rising, since one fetch runs at a time
	held    int64
	fetched *fsm.Grant
}

func (s *idShelf) count() int { return int(s.held) }
func (s *idShelf) rest()      {}

func (s *idShelf) take(count int, ids []int64) []int64 {
	ids = slices.Grow(ids, count)
	for range count {
		ids = append(ids, s.blocks[0].First)
		s.consume(1)
	}
	return ids
}

func (s *idShelf) dropStale() (burned bool) {
	floor, closed := s.node.State().SequenceFloor(s.name)
	for len(s.blocks) > 0 && (closed || s.blocks[0].First < floor) {
		block := s.blocks[0]
		stale := block.Size
		if !closed && block.Last() >= floor {
			stale = (floor-block.First-1)/block.Step + 1
		}
		s.consume(stale)
		s.flow.Burned.Add(uint64(stale))
		burned = true
	}
	return burned
}

// consume removes count IDs from the first block, which has that many.
func (s *idShelf) consume(count int64) {
	s.held -= count
	first := &s.blocks[0]
	if count == first.Size {
		s.blocks = s.blocks[1:]
		return
	}
	first.First, first.Size = first.First+count*first.Step, first.Size-count
}

func (s *idShelf) fetch(d demand) error {
	ctx := context.Background() // Do has its own bound
	grant := &fsm.Grant{Name: s.name, Size: int64(max(d.first, 1)), Refill: true, Spare: int64(d.spare)}
	if err := s.node.Do(ctx, grant); err != nil {
		return err
	}
	// The leader has just shown that the sequence is open. If this node's state
	// says otherwise it is behind, and would drop one refill after another.
	// Nor must it serve IDs before it knows their format.
	state := s.node.State()
	_, closed := state.SequenceFloor(s.name)
	if closed || state.SequenceFormat(s.name) != grant.Block.Format {
		if err := s.node.CatchUp(ctx); err != nil {
			return err
		}
	}
	s.fetched = grant
	return nil
}

func (s *idShelf) shelve() (prefetch bool) {
	grant := s.fetched
	if grant == nil {
		return false
	}
	s.blocks, s.held, s.fetched = append(s.blocks, grant.Block), s.held+grant.Block.Size, nil
	s.dropStale()
	// Near its end a sequence gives fewer spares than were asked for. Then
	// nothing is fetched ahead, or the last IDs would be stranded in memory.
	return grant.Block.Size == grant.Size+grant.Spare
}
