package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ticketd/ticketd/internal/httpclient"
	"github.com/ticketd/ticketd/internal/madeupkey"
)

// SequenceConfig defines a sequence. A zero field takes the server's default.
type SequenceConfig struct {
	Start       *int64 `json:"start,omitempty,string"`    // the first ID, such as new(int64(0)); default 1
	Step        int64  `json:"step,omitempty"`            // default 1
	Max         int64  `json:"max,omitempty,string"`      // no ID is above it; default 2^63 - 1
	MaxBlock    int64  `json:"max_block,omitempty"`       // the most IDs in a block; default 10,000,000
	KeepKeys    int64  `json:"keep_keys,omitempty"`       // how many idempotency keys to remember; default 100,000
	Partitioned bool   `json:"partitioned,omitempty"`     // count each partition on its own
	Headroom    int64  `json:"headroom,omitempty,string"` // with an archive, how many IDs the horizon is kept ahead; or AutoHeadroom
	RedisPrefix string `json:"redis_prefix,omitempty"`    // Redis keys that start with it name partitions; it never changes once set
	Format      string `json:"format,omitempty"`          // how people read an ID, such as "INV-{id:6}"; it never changes once set
	HiddenParts int64  `json:"hidden_parts,omitempty"`    // how many leading parts of a partition, split at ":", the format leaves out
	Ledger      bool   `json:"ledger,omitempty"`          // keep every grant with its idempotency key, which each then needs
	ZeroMax     bool   `json:"-"`                         // a Max of 0 is meant, and is not the default
}

// Sequence is a sequence's definition and position.
type Sequence struct {
	Name        string `json:"name"`
	Start       int64  `json:"start,string"`
	Step        int64  `json:"step"`
	Max         int64  `json:"max,string"`
	MaxBlock    int64  `json:"max_block"`
	KeepKeys    int64  `json:"keep_keys"`
	Frozen      bool   `json:"frozen"`
	Retired     bool   `json:"retired"`
	Partitioned bool   `json:"partitioned"`
	RedisPrefix string `json:"redis_prefix,omitempty"`
	Format      string `json:"format,omitempty"`
	HiddenParts int64  `json:"hidden_parts,omitempty"`
	Ledger      bool   `json:"ledger,omitempty"`
	LedgerRows  int64  `json:"ledger_rows,omitempty"`
	Partitions  int64  `json:"partitions,omitempty"` // how many are in use
	Partition   string `json:"partition,omitempty"`  // the one that the fields below describe

	ClosedPrefixes int64 `json:"closed_prefixes,omitempty"` // how many are closed or forgotten

	// Next is nil if no ID is left, and for a partitioned sequence as a whole.
	Next      *int64 `json:"next,omitempty,string"`
	Used      uint64 `json:"used,string"` // issued or burned
	Remaining uint64 `json:"remaining,string"`
	// SecondsLeft is how long it lasts at its present rate. It is nil if the node knows no rate.
	SecondsLeft *float64 `json:"seconds_left,omitempty"`

	// Horizon is the highest ID that may be issued until the archive has a new
	// record. It is nil without an archive, or if there is no such ID yet.
	Horizon  *int64 `json:"horizon,omitempty,string"`
	Headroom uint64 `json:"headroom,omitempty,string"` // as chosen, or else an archive's default at present
}

// BlockRequest asks for a block.
type BlockRequest struct {
	// Size is the exact number of IDs. Zero means 1000, or 1 of a partition or a ledger.
	Size int64 `json:"size,omitempty"`
	// Partition is needed by a partitioned sequence and refused by any other.
	Partition string `json:"partition,omitempty"`
	// IdempotencyKey makes a later call with the same key return the same block.
	// A sequence with a ledger needs one.
	IdempotencyKey string `json:"-"`
}

// Block is the IDs First, First+Step, ... Last, granted to one caller alone.
type Block struct {
	First int64 `json:"first,string"`
	Last  int64 `json:"last,string"`
	Step  int64 `json:"step"`
	Size  int64 `json:"size"`

	// These are empty unless the sequence has a format.
	FirstFormatted string `json:"first_formatted,omitempty"`
	LastFormatted  string `json:"last_formatted,omitempty"`
}

// All yields the block's IDs in order.
func (b Block) All() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i := range b.Size {
			if !yield(b.First + i*b.Step) {
				return
			}
		}
	}
}

// consistent reports whether counting Size steps from First ends on Last, and
// so stays inside what was granted.
func (b Block) consistent() bool {
	return b.First >= 0 && b.Last >= b.First && b.Step >= 1 &&
		(b.Last-b.First)%b.Step == 0 && (b.Last-b.First)/b.Step == b.Size-1
}

// CreateSequence creates a sequence, or succeeds if it exists with this
// definition. It can raise Max, change MaxBlock, KeepKeys and Headroom, add a Format,
// and bring back a retired sequence; any other difference is [ErrConflict]. It is for
// an admin: a program that starts calls [Client.EnsureSequence].
func (c *Client) CreateSequence(ctx context.Context, name string, config SequenceConfig) (Sequence, error) {
	return call[Sequence](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("sequences", name), Body: config.body(), Change: true})
}

// EnsureSequence creates a sequence if there is none of that name, and is safe to
// call at every start. One that exists is only read, which any token may do: its
// limits stay as an operator has set them, and a retired one is [ErrRetired].
// It is [ErrConflict] if config sets something that never changes, such as Start,
// and the sequence has another value.
func (c *Client) EnsureSequence(ctx context.Context, name string, config SequenceConfig) (Sequence, error) {
	s, err := readOrCreate[Sequence](ctx, c, "sequences", name, config.body())
	if err != nil {
		return Sequence{}, err
	}
	return s, errors.Join(
		notRetired(name, s.Retired),
		matches(name, "start", config.Start, s.Start),
		matches(name, "step", given(config.Step), s.Step),
		matches(name, "partitioned", given(config.Partitioned), s.Partitioned),
		matches(name, "redis_prefix", given(config.RedisPrefix), s.RedisPrefix),
		matches(name, "format", given(config.Format), s.Format),
		matches(name, "hidden_parts", config.hiddenParts(), s.HiddenParts),
		matches(name, "ledger", given(config.Ledger), s.Ledger),
	)
}

// hiddenParts returns nil if config says nothing of them. With a format, 0 is meant too, since it changes the texts.
func (config SequenceConfig) hiddenParts() *int64 {
	if config.Format != "" {
		return &config.HiddenParts
	}
	return given(config.HiddenParts)
}

// body returns the definition as the API takes it.
func (config SequenceConfig) body() sequenceBody {
	body := sequenceBody{SequenceConfig: config, Headroom: headroomText(config.Headroom)}
	if config.Max != 0 || config.ZeroMax {
		body.Max = &config.Max
	}
	return body
}

type sequenceBody struct {
	SequenceConfig
	Max      *int64 `json:"max,omitempty,string"`
	Headroom string `json:"headroom,omitempty"`
}

// Sequence describes a sequence. The answer is never stale.
func (c *Client) Sequence(ctx context.Context, name string) (Sequence, error) {
	return call[Sequence](ctx, c, get("sequences", name))
}

// Partition describes one partition of a partitioned sequence.
func (c *Client) Partition(ctx context.Context, name, partition string) (Sequence, error) {
	query := url.Values{"partition": {partition}}
	return call[Sequence](ctx, c, httpclient.Request{Method: http.MethodGet, Path: httpclient.Path("sequences", name), Query: query})
}

// Sequences lists every sequence by name, retired ones too.
func (c *Client) Sequences(ctx context.Context) ([]Sequence, error) {
	return listAll[Sequence](ctx, c, "sequences")
}

// SequencePage lists at most limit sequences, or with 0 as many as the server
// sees fit. page is empty for the first page, and after that the next of the page
// before. next is empty on the last.
func (c *Client) SequencePage(ctx context.Context, page string, limit int) (items []Sequence, next string, err error) {
	return listPage[Sequence](ctx, c, "sequences", page, limit)
}

// DeleteSequence retires a sequence. The cluster remembers its position.
func (c *Client) DeleteSequence(ctx context.Context, name string) error {
	defer c.DropCounter(name)
	return c.send(ctx, httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path("sequences", name), Change: true})
}

// Block takes a block that lies above every block received before the call, or
// fails with [ErrExhausted] if too few IDs are left.
//
// A retry inside the call may burn a block of a plain sequence. It leaves no gap
// in a partition, for which the client makes up a key if req has none.
func (c *Client) Block(ctx context.Context, name string, req BlockRequest) (Block, error) {
	if err := checkPartition(req.Partition); err != nil {
		return Block{}, err
	}
	request := post(req, "sequences", name, "blocks")
	request.ForLeader = true
	request.IdempotencyKey = req.IdempotencyKey
	if req.IdempotencyKey == "" && req.Partition != "" {
		request.IdempotencyKey = madeupkey.Prefix + rand.Text()
	}
	block, err := call[Block](ctx, c, request)
	if err == nil && !block.consistent() {
		return Block{}, fmt.Errorf("the reply is not a block: %+v", block)
	}
	return block, err
}

// IDs takes count IDs, 10,000 at most, from the memory of one node. They are
// unique, but not ordered between nodes, and a node serves them for a while
// without a quorum.
func (c *Client) IDs(ctx context.Context, name string, count int) ([]int64, error) {
	return c.takeIDs(ctx, post(map[string]int{"count": count}, "sequences", name, "ids"), count)
}

// takeIDs sends a request whose reply is count decimal IDs.
func (c *Client) takeIDs(ctx context.Context, req httpclient.Request, count int) ([]int64, error) {
	reply, err := call[struct{ IDs []string }](ctx, c, req)
	if err != nil {
		return nil, err
	}
	if len(reply.IDs) != count {
		return nil, fmt.Errorf("the reply has %d IDs, not %d", len(reply.IDs), count)
	}
	return parseIDs(reply.IDs)
}

// Advance burns every ID up to past, so that later blocks lie above it. It never
// moves a sequence back. IDs that a [Counter] already holds are not affected, so
// [Client.Counter] then returns a new one.
func (c *Client) Advance(ctx context.Context, name string, past int64) (Sequence, error) {
	defer c.DropCounter(name)
	return c.advance(ctx, name, map[string]string{"past": strconv.FormatInt(past, 10)})
}

// AdvancePartition is [Client.Advance] for one partition.
func (c *Client) AdvancePartition(ctx context.Context, name, partition string, past int64) (Sequence, error) {
	if err := checkPartition(partition); err != nil {
		return Sequence{}, err
	}
	return c.advance(ctx, name, map[string]string{"past": strconv.FormatInt(past, 10), "partition": partition})
}

func (c *Client) advance(ctx context.Context, name string, body map[string]string) (Sequence, error) {
	return call[Sequence](ctx, c, post(body, "sequences", name, "advance"))
}

// FreezeSequence makes a sequence refuse blocks and IDs with [ErrFrozen]. It still
// takes advances and reads. IDs that a [Counter] already holds are not affected.
func (c *Client) FreezeSequence(ctx context.Context, name string) (Sequence, error) {
	return call[Sequence](ctx, c, httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("sequences", name, "freeze"), Change: true})
}

// ResumeSequence ends a freeze, also one that follows a restore.
func (c *Client) ResumeSequence(ctx context.Context, name string) (Sequence, error) {
	return call[Sequence](ctx, c, httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("sequences", name, "resume"), Change: true})
}

// parseIDs reads the decimal strings in which the API sends IDs.
func parseIDs(texts []string) ([]int64, error) {
	ids := make([]int64, len(texts))
	for i, text := range texts {
		var err error
		ids[i], err = strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the reply holds a bad ID: %w", err)
		}
	}
	return ids, nil
}
