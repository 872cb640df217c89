package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// AdvancePartitions moves each partition past its ID, or else none of them. ahead
// lists those that stood further on.
func (a Admin) AdvancePartitions(ctx context.Context, past map[string]int64) (info fsm.SequenceInfo, ahead []fsm.PartitionInfo, err error) {
	advance := a.advanceOf(past)
	err = a.s.do(ctx, advance)
	return advance.Info, advance.Ahead, err
}

func (a Admin) advanceOf(past map[string]int64) *fsm.AdvancePartitions {
	advance := &fsm.AdvancePartitions{Name: a.name}
	for _, partition := range slices.Sorted(maps.Keys(past)) {
		advance.Past = append(advance.Past, fsm.LastID{Partition: partition, ID: past[partition]})
	}
	return advance
}

// An AdvancePreview says what AdvancePartitions would do, and what it would take of this node's disk.
type AdvancePreview struct {
	fsm.AdvancePreview
	DiskBytes, DiskRoom int64
}

// PreviewAdvance changes nothing. An import adds up the previews of its batches before it sends the first.
func (a Admin) PreviewAdvance(ctx context.Context, past map[string]int64) (preview AdvancePreview, err error) {
	state, err := a.s.currentState(ctx)
	if err != nil {
		return preview, err
	}
	advance := a.advanceOf(past)
	if err := a.s.checkSpelling(ctx, advance); err != nil {
		return preview, err
	}
	preview.AdvancePreview, err = state.PreviewAdvance(advance, a.s.config.Log.Limits())
	if err != nil {
		return preview, err
	}
	const idBytes = 8
	for partition := range past {
		preview.DiskBytes += diskFor(1, int64(len(partition))+idBytes)
	}
	spare, err := a.s.spareDisk()
	preview.DiskRoom = max(spare, smallImport)
	return preview, err
}

// Partitions describes a page of the partitions that start with prefix. next is empty on the last page.
func (i Issuer) Partitions(ctx context.Context, prefix string, page Page) (infos []fsm.PartitionInfo, next string, err error) {
	state, err := i.s.currentState(ctx)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case i.s.listing <- struct{}{}:
		defer func() { <-i.s.listing }()
	case <-ctx.Done():
		return nil, "", problem.New(problem.Overloaded, "this node is busy with other lists of partitions; try again shortly, or at another node")
	}
	return state.Partitions(i.name, fsm.Page{Prefix: prefix, After: page.After, Limit: cmp.Or(page.Limit, defaultPageLimit)})
}
