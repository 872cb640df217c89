package fsm

import (
	"cmp"
	"strconv"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// MaxDraws is the most counters in one transaction.
const MaxDraws = 1000

// NoID stands for the last ID of a counter that has none yet.
const NoID = -1

// A Draw is one counter's part in a transaction.
type Draw struct {
	Counter
	Size        int64 // 0 only reads
	Consecutive bool  // refuse a sequence whose step is not 1

	Before int64 // the last ID that was granted or burned before Block, or NoID
	Block  Block
}

func drawRequestFields(c *codec.Codec, d *Draw) {
	c.String(&d.Name)
	c.String(&d.Partition)
	c.Int(&d.Size)
	c.Bool(&d.Consecutive)
}

// drawReplies leaves out the number of draws, which both sides know.
func drawReplies(c *codec.Codec, draws []Draw) {
	for i := range draws {
		c.Int(&draws[i].Before)
		draws[i].Block.fields(c)
	}
}

func checkDraws(draws []Draw) error {
	if len(draws) > MaxDraws {
		return problem.New(problem.Invalid, "a transaction has at most %d counters, not %d", MaxDraws, len(draws))
	}
	seen := make(map[Counter]bool, len(draws))
	for _, d := range draws {
		if seen[d.Counter] {
			return problem.New(problem.Invalid, "the transaction has a counter of %.140q twice", d.Name)
		}
		seen[d.Counter] = true
	}
	return nil
}

// idBefore returns the ID of the position before this one, or NoID.
func (s *sequence) idBefore(position uint64) int64 {
	if position == 0 {
		return NoID
	}
	return s.idAt(min(position, s.capacity()) - 1)
}

func (d *Draw) read(t *txn) error {
	s, err := find[*sequence](t, Sequences, d.Name)
	if err != nil {
		return err
	}
	err = s.checkPartition(d.Name, d.Partition)
	if err == nil {
		d.Before = s.idBefore(s.position(t, d.Name, d.Partition))
	}
	return err
}

// ReadAll reads several counters at one instant.
type ReadAll struct {
	Draws []Draw // their sizes are ignored
}

func (r *ReadAll) request(c *codec.Codec) { codec.Slice(c, &r.Draws, drawRequestFields) }
func (r *ReadAll) reply(c *codec.Codec)   { drawReplies(c, r.Draws) }

func (r *ReadAll) apply(t *txn) error {
	err := checkDraws(r.Draws)
	for i := 0; i < len(r.Draws) && err == nil; i++ {
		err = r.Draws[i].read(t)
	}
	return err
}

// GrantAll grants a block of each of several counters, or none at all.
type GrantAll struct {
	Draws []Draw
	// RetryKey is made up by the node, so that asking twice grants once.
	RetryKey string
}

func (a *GrantAll) reply(c *codec.Codec) { drawReplies(c, a.Draws) }

func (a *GrantAll) request(c *codec.Codec) {
	codec.Slice(c, &a.Draws, drawRequestFields)
	c.String(&a.RetryKey)
}

func (a *GrantAll) apply(t *txn) error {
	grants, err := a.plan(t)
	if err != nil {
		return err
	}
	for i, g := range grants {
		if g == nil {
			continue
		}
		if !g.Replayed { // the new keys of others may push its key out, so it is not looked up again
			if err := g.apply(t); err != nil {
				return err // plan lets none through; if it did, what is granted so far would be burned
			}
		}
		s := t.lookUp(generatorID{Sequences, g.Name}).(*sequence)
		a.Draws[i].Before, a.Draws[i].Block = s.idBefore(s.positionAfter(g.Block.First)-1), g.Block
	}
	return nil
}

// plan does the reads. It returns a grant for each other draw, once it is sure that all will succeed.
func (a *GrantAll) plan(t *txn) (grants []*Grant, err error) {
	if err := checkDraws(a.Draws); err != nil {
		return nil, err
	}
	grants = make([]*Grant, len(a.Draws))
	var growing []string // the sequence of each new partition
	// It goes on after a refusal, so that the leader learns at once of every horizon in the way.
	for i := range a.Draws {
		d := &a.Draws[i]
		if d.Size == 0 {
			err = cmp.Or(err, d.read(t))
			continue
		}
		grants[i] = &Grant{Name: d.Name, Partition: d.Partition, Size: d.Size, Consecutive: d.Consecutive, Key: a.RetryKey + "/" + strconv.Itoa(i), RetryKey: true}
		addsPartition, refusal := grants[i].rehearse(t)
		err = cmp.Or(err, refusal)
		if addsPartition {
			growing = append(growing, d.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return grants, t.checkGrowing(growing)
}

// checkGrowing refuses a new partition in each of these sequences, unless all of them fit.
func (t *txn) checkGrowing(names []string) error {
	added := map[string]int64{}
	for _, name := range names {
		added[name]++
	}
	for _, name := range names {
		s := t.lookUp(generatorID{Sequences, name}).(*sequence)
		if err := t.checkNewPartitions(s, added[name], int64(len(names))); err != nil {
			return err
		}
	}
	return nil
}

// rehearse meets the refusals that apply would, but for the limit on partitions, and
// grants nothing. If the key is known, it fills in the reply as apply would.
func (g *Grant) rehearse(t *txn) (addsPartition bool, err error) {
	if err := (&ReplayGrant{Grant: g}).apply(t); err != nil || g.Replayed {
		return false, err
	}
	s := t.lookUp(generatorID{Sequences, g.Name}).(*sequence)
	end, err := g.cut(t.format, s, s.position(t, g.Name, g.Partition))
	if err != nil {
		return false, err
	}
	_, known := s.partitions.Get(g.Partition)
	return s.partitioned && !known, t.checkHorizon(s, end)
}
