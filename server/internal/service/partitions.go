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
	advance := &fsm.AdvancePartitions{Name: a.name}
	for _, partition := range slices.Sorted(maps.Keys(past)) {
		advance.Past = append(advance.Past, fsm.LastID{Partition: partition, ID: past[partition]})
	}
	err = a.s.do(ctx, advance)
	return advance.Info, advance.Ahead, err
}

// Partitions describes a page of the partitions that start with prefix. next is empty on the last page.
func (r Reader) Partitions(ctx context.Context, prefix string, page Page) (infos []fsm.PartitionInfo, next string, err error) {
	log := r.s.config.Log
	if err := log.CatchUp(ctx); err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case r.s.listing <- struct{}{}:
		defer func() { <-r.s.listing }()
	case <-ctx.Done():
		return nil, "", problem.New(problem.Overloaded, "this node is busy with other lists of partitions; try again shortly, or at another node")
	}
	return log.State().Partitions(r.name, fsm.Page{Prefix: prefix, After: page.After, Limit: cmp.Or(page.Limit, defaultPageLimit)})
}
