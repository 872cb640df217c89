package service

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// defaultBlockSize is what a grant with no size takes of a plain sequence, if max_block allows.
const defaultBlockSize = 1000

// SequenceConfig defines a sequence. What is left out takes its default, or stays
// as it is if the sequence exists.
type SequenceConfig struct {
	Start, Max               *int64
	Step, MaxBlock, KeepKeys int64
	Headroom                 int64 // or AutoHeadroom
	Partitioned              bool
	RedisPrefix              string
	Format                   string
	Ledger                   bool
}

// DefineSequence creates a sequence, amends it, or brings it back from retirement.
func (a Admin) DefineSequence(ctx context.Context, attempt Attempt, c SequenceConfig) (info fsm.SequenceInfo, created bool, err error) {
	if err := a.mayClaim(c.RedisPrefix); err != nil {
		return info, false, err
	}
	put := &fsm.PutSequence{
		Name: a.name, Start: valueOr(c.Start, 1), Step: cmp.Or(c.Step, 1), Max: valueOr(c.Max, -1),
		MaxBlock: c.MaxBlock, KeepKeys: c.KeepKeys, Partitioned: c.Partitioned, RedisPrefix: c.RedisPrefix,
		Headroom: max(c.Headroom, 0), AutoHeadroom: c.Headroom == AutoHeadroom,
		Format: c.Format, Ledger: c.Ledger,
	}
	rand.Read(put.Key[:])
	err = a.change(ctx, attempt, put)
	if c.Format != "" && !put.Created && !c.Partitioned { // the format may be new to nodes that hold IDs in memory
		err = a.s.awaitPeers(ctx, err)
	}
	return put.Info, put.Created, err
}

// SetSequenceFrozen makes a sequence take only advances and reads, or ends that.
func (a Admin) SetSequenceFrozen(ctx context.Context, attempt Attempt, frozen bool) (fsm.SequenceInfo, error) {
	freeze := &fsm.FreezeSequence{Name: a.name, Frozen: frozen}
	err := a.s.awaitPeers(ctx, a.change(ctx, attempt, freeze))
	return freeze.Info, err
}

// Advance moves a sequence, or one partition, past an ID.
func (a Admin) Advance(ctx context.Context, partition string, past int64) (fsm.SequenceInfo, error) {
	advance := &fsm.Advance{Name: a.name, Partition: partition, Past: past}
	err := a.s.do(ctx, advance)
	if partition == "" { // no node holds a partition's IDs in memory
		err = a.s.awaitPeers(ctx, err)
	}
	return advance.Info, err
}

// Sequence describes a sequence, or one partition of it.
func (r Reader) Sequence(ctx context.Context, partition string) (fsm.SequenceInfo, error) {
	get := &fsm.GetSequence{Name: r.name, Partition: partition}
	err := r.s.do(ctx, get)
	if partition == "" {
		get.Info.Forecast = r.s.forecast(fsm.Sequences, r.name)
	}
	return get.Info, err
}

// Sequences describes a page of sequences.
func (b Browser) Sequences(ctx context.Context, selection Selection) (fsm.Listing[fsm.SequenceInfo], error) {
	byName := func(page fsm.Page) (fsm.Listing[fsm.SequenceInfo], error) {
		list := &fsm.ListSequences{Page: page}
		err := b.s.do(ctx, list)
		return fsm.Listing[fsm.SequenceInfo]{Infos: list.Infos, Next: list.NextPage}, err
	}
	nameOf := func(info fsm.SequenceInfo) string { return info.Name }
	listing, err := catalogue[fsm.SequenceInfo]{byName, (*fsm.State).FullestSequences, nameOf}.browse(ctx, b, selection)
	for i, info := range listing.Infos {
		listing.Infos[i].Forecast = b.s.forecast(fsm.Sequences, info.Name)
	}
	return listing, err
}

// A BlockRequest asks for a block. Every field may be left out.
type BlockRequest struct {
	Size        int64
	Partition   string
	Key         string // an idempotency key
	Consecutive bool   // refuse a sequence whose step is not 1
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
	} else if err != nil {
		return block, false, err
	}
	err = i.s.do(ctx, grant)
	var issued int64
	if replayed = grant.Replayed && req.Key != ""; err == nil && !replayed {
		issued = grant.Block.Size
		i.s.Sequences.Issued.Add(uint64(issued))
	}
	i.payer.settle(reserved, issued, err)
	return grant.Block, replayed, err
}

// replayBlock gives a token that is over its budget the block that it has paid for
// already, if the key has one. Otherwise the refusal stands.
func (i Issuer) replayBlock(ctx context.Context, grant *fsm.Grant, refusal error) (block fsm.Block, replayed bool, err error) {
	if err = i.s.do(ctx, &fsm.ReplayGrant{Grant: grant}); err == nil && !grant.Replayed {
		err = refusal
	}
	return grant.Block, grant.Replayed, err
}

// IDs appends count IDs from this node's memory to ids. They lie above all that
// it has served of the sequence before.
func (i Issuer) IDs(ctx context.Context, count int64, ids []int64) ([]int64, error) {
	if err := i.payer.reserve(count); err != nil {
		return nil, err
	}
	ids, err := i.s.ids.take(ctx, i.name, count, ids)
	i.payer.settle(count, count, err)
	return ids, err
}
