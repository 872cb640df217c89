package service

import (
	"context"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// defaultBlockSize is the most that a grant with no size takes.
const defaultBlockSize = 1000

// A BlockRequest asks for a block.
type BlockRequest struct {
	Size      int64  `json:"size"`                // The default is 1,000, or `max_block` if that is less; with a partition or a ledger, 1.
	Partition string `json:"partition" max:"256"` // Needed by a partitioned sequence, and refused by any other.

	Key         string `json:"-"` // an idempotency key
	Consecutive bool   `json:"-"` // refuse a sequence whose step is not 1
}

// Block has the leader grant a block. replayed means that an earlier request with the key got it.
func (i Issuer) Block(ctx context.Context, req BlockRequest) (block fsm.Block, replayed bool, err error) {
	grant := &fsm.Grant{Name: i.name, Size: req.Size, Partition: req.Partition, Key: req.Key, Consecutive: req.Consecutive}
	if req.Partition != "" && req.Key == "" { // the node may ask twice, which must not leave a gap
		grant.Key, grant.RetryKey = i.s.retryKey()
	}
	reserved, err := i.reserveBlock(ctx, grant)
	if problem.Is(err, problem.OverBudget) && req.Key != "" {
		return i.replayBlock(ctx, grant, err)
	}
	if err != nil {
		return block, false, err
	}
	err = i.s.do(ctx, grant)
	replayed = grant.Replayed && req.Key != ""
	var issued int64
	if err == nil && !replayed {
		issued = grant.Block.Size
		i.s.Sequences.Issued.Add(uint64(issued))
	}
	i.caller.Settle(reserved, issued, err)
	return grant.Block, replayed, err
}

// reserveBlock reserves of the token's budget what a grant is expected to take, and returns how much that is.
func (i Issuer) reserveBlock(ctx context.Context, grant *fsm.Grant) (size int64, err error) {
	if grant.Size > 0 || grant.Partition != "" {
		size = max(grant.Size, 1)
		return size, i.caller.Reserve(size)
	}
	if err := i.caller.Reserve(defaultBlockSize); err == nil {
		return defaultBlockSize, nil
	}
	// The sequence's max_block or its ledger may make the default smaller.
	info, err := i.sequenceInfo(ctx, "")
	if err != nil {
		return 0, err
	}
	size = info.DefaultSize(i.s.config.Log.Format())
	return size, i.caller.Reserve(size)
}

// replayBlock gives a token that is over its budget the block that it has paid for
// already, if the key has one. Otherwise the refusal stands.
func (i Issuer) replayBlock(ctx context.Context, grant *fsm.Grant, refusal error) (block fsm.Block, replayed bool, err error) {
	err = i.s.do(ctx, &fsm.ReplayGrant{Grant: grant})
	if err == nil && !grant.Replayed {
		err = refusal
	}
	return grant.Block, grant.Replayed, err
}

// IDs appends count IDs from this node's memory to ids. They lie above all that
// it has served of the sequence before.
func (i Issuer) IDs(ctx context.Context, count int64, ids []int64) ([]int64, error) {
	if err := i.caller.Reserve(count); err != nil {
		return nil, err
	}
	ids, err := i.s.ids.Take(ctx, i.name, int(count), ids)
	i.caller.Settle(count, count, err)
	return ids, err
}

// FormatOfIDs returns the format of what IDs has served, or "" if the sequence has none.
func (i Issuer) FormatOfIDs() string { return i.s.config.Log.State().SequenceFormat(i.name) }
