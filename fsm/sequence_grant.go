package fsm

import (
	"cmp"
	"strconv"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// spareShare caps what a node's memory or a leader's reservation holds beyond
// need, at this fraction of what is left, so that crashes cannot eat a sequence.
const spareShare = 1000

// A Block is Size IDs: First, First+Step, and so on.
type Block struct {
	First, Step, Size int64
	Format            string // the sequence's, if it has one
	HiddenParts       int64  // the sequence's
}

// Last returns the block's last ID.
func (b Block) Last() int64 { return b.First + (b.Size-1)*b.Step }

// fields lists what is kept under an idempotency key.
func (b *Block) fields(c *codec.Codec) {
	c.Int(&b.First)
	c.Int(&b.Step)
	c.Int(&b.Size)
}

// Grant takes the next block of a sequence.
type Grant struct {
	Name, Partition string
	Key             string // an idempotency key, or empty
	Size            int64  // 0 for the default: 1000, or 1 in a partition or a ledger
	Consecutive     bool   // refuse a sequence whose step is not 1
	// A refill feeds a node's memory. It ignores max_block, has no key, and gets
	// up to Spare IDs more than Size if the sequence can afford them.
	Refill bool
	Spare  int64
	// RetryKey marks Key as made up by a node, for its own retries alone.
	RetryKey bool

	Block    Block
	Replayed bool
}

func (g *Grant) counter() string { return g.Name }

func (g *Grant) request(c *codec.Codec) {
	c.String(&g.Name)
	c.String(&g.Partition)
	c.String(&g.Key)
	c.Int(&g.Size)
	c.Bool(&g.Consecutive)
	c.Bool(&g.Refill)
	c.Int(&g.Spare)
	c.Since(byte(sinceRetryKeys), func() { c.Bool(&g.RetryKey) })
}

func (g *Grant) reply(c *codec.Codec) {
	g.Block.fields(c)
	c.Bool(&g.Replayed)
	c.Since(byte(sinceLedgers), func() { c.String(&g.Block.Format) })
	c.Since(byte(sinceStandardNumbers), func() { c.Int(&g.Block.HiddenParts) })
}

// sequence checks the request and returns the sequence that it draws from.
func (g *Grant) sequence(t *txn) (*sequence, error) {
	if g.Size < 0 || g.Spare < 0 || g.Refill && g.Key != "" {
		return nil, problem.New(problem.Invalid, "size must be 1 or more, and a refill takes no key")
	}
	s, err := findActive[*sequence](t, Sequences, g.Name)
	if err != nil {
		return nil, err
	}
	if s.frozen {
		return nil, problem.New(problem.Frozen, "the sequence %q is frozen and takes only advances and reads; once it is past every ID in use, POST /v1/sequences/%s/resume", g.Name, g.Name)
	}
	if g.Consecutive && s.step != 1 {
		return nil, problem.New(problem.Invalid, "the sequence %q has step %d, so its IDs are not consecutive; take them one at a time", g.Name, s.step)
	}
	return s, cmp.Or(g.checkLedgerKey(s), s.checkPartition(g.Name, g.Partition), checkKey(g.Key), t.archive.Refusal())
}

// size returns how many IDs are asked for.
func (g *Grant) size(format Format, s *sequence) int64 {
	return cmp.Or(g.Size, min(defaultSize(format, s.partitioned, s.ledger != nil), s.maxBlock))
}

const defaultBlockSize = 1000

func defaultSize(format Format, partitioned, ledger bool) int64 {
	if partitioned || ledger && format >= sinceSingleInvoices {
		return 1
	}
	return defaultBlockSize
}

// DefaultSize returns how many IDs a grant with no size takes, in a cluster of this format.
func (i *SequenceInfo) DefaultSize(format Format) int64 {
	return min(defaultSize(format, i.Partitioned, i.Ledger), i.MaxBlock)
}

// cut sets the reply to the block at a position and returns the position after it.
func (g *Grant) cut(format Format, s *sequence, position uint64) (end uint64, err error) {
	if err := s.checkClosure(g.Partition, closed); err != nil {
		return 0, err
	}
	size, left := uint64(g.size(format, s)), s.left(position)
	if !g.Refill && size > uint64(s.maxBlock) {
		return 0, problem.New(problem.Invalid, "size %d is above the max_block of the sequence %q, which is %d", size, g.Name, s.maxBlock)
	}
	if size > left {
		return 0, problem.New(problem.Exhausted, "the sequence %q has %d IDs left, fewer than the %d asked for; ask for fewer or raise its max", g.Name, left, size)
	}
	if g.Refill {
		size += min(uint64(g.Spare), (left-size)/spareShare)
	}
	g.Block = Block{First: s.idAt(position), Step: s.step, Size: int64(size), Format: s.format}
	return position + size, nil
}

// asked tells a retry from another request with the same key. It leaves max_block out,
// since that may change before a retry.
func (g *Grant) asked(format Format, s *sequence) int64 {
	return cmp.Or(g.Size, defaultSize(format, s.partitioned, s.ledger != nil))
}

func (g *Grant) keyed(format Format, s *sequence) keyedRequest {
	return keyedRequest{key: g.Key, retryKey: g.RetryKey, partition: g.Partition, parameters: strconv.FormatInt(g.asked(format, s), 10)}
}

func (g *Grant) apply(t *txn) error {
	s, err := g.sequence(t)
	if err != nil {
		return err
	}
	if s.ledger != nil {
		g.Replayed, err = g.grantInLedger(t, s)
	} else {
		g.Replayed, err = t.once(&s.common, g.keyed(t.format, s), g.Block.fields, func() error {
			_, _, err := g.take(t, s)
			return err
		})
	}
	g.Block.Format, g.Block.HiddenParts = s.format, s.hiddenParts
	return err
}

// take sets the reply to the next block, moves the sequence past it, and returns its positions.
func (g *Grant) take(t *txn, s *sequence) (first, end uint64, err error) {
	first = s.position(t, g.Name, g.Partition)
	end, err = g.cut(t.format, s, first)
	if err != nil {
		return 0, 0, err
	}
	if horizon := t.horizonOf(s); end > horizon { // a refill does without its spare IDs
		end = max(horizon, first+uint64(g.size(t.format, s)))
		g.Block.Size = int64(end - first)
	}
	return first, end, s.moveTo(t, g.Partition, end)
}

// Advance moves a sequence past an ID. It never moves one back.
type Advance struct {
	Name, Partition string
	Past            int64

	Info SequenceInfo
}

func (a *Advance) counter() string      { return a.Name }
func (a *Advance) reply(c *codec.Codec) { sequenceInfoFields(c, &a.Info) }

func (a *Advance) request(c *codec.Codec) {
	c.String(&a.Name)
	c.String(&a.Partition)
	c.Int(&a.Past)
}

func (a *Advance) apply(t *txn) error {
	s, err := findActive[*sequence](t, Sequences, a.Name)
	if err != nil {
		return err
	}
	if err := s.checkPartition(a.Name, a.Partition); err != nil {
		return err
	}
	endLeap := t.beginLeap(s)
	target := s.positionAfter(a.Past)
	if position := s.position(t, a.Name, a.Partition); target > position {
		if err := s.moveTo(t, a.Partition, target); err != nil {
			return err
		}
		s.accountForAdvance(t, a.Partition, position, target)
	}
	if !s.partitioned {
		s.advanced = max(s.advanced, target)
	}
	endLeap()
	a.Info = s.info(t, a.Name, a.Partition)
	return nil
}
