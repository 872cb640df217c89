package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

// Only the leader writes records. If it alone lacks the flag, a mount or a route, the
// cluster would stop at its horizons while the other nodes could raise them.

// giveWayPause keeps the lead from circling if nodes pass their try and then fail to write records.
const giveWayPause = time.Minute

// giveWay hands the lead to a voter that can keep the archive, once requests are
// refused because this node cannot. It returns when the leadership is over.
func (r *recorder) giveWay() {
	for wait.Sleep(r.leadership.ctx, scanInterval) {
		state, trouble := r.state.Archive(), r.trouble.Load()
		refusing := state.Mode == fsm.ArchiveEnabled && (state.Unchecked || r.state.AwaitsArchive())
		if trouble == nil || !refusing || time.Since(r.gaveWay) < giveWayPause {
			continue
		}
		if able := r.ableToKeep(); r.leadership.ctx.Err() == nil && r.elections.handOver(able) == nil {
			r.gaveWay = time.Now()
			r.logs.Warn("handed over the lead, because this node cannot keep the archive", "error", *trouble)
		}
	}
}

// ableToKeep returns the voters that could take over, and have just tried the archive with success.
func (r *recorder) ableToKeep() (able peers.Members) {
	targets := members.Successors(r.peers.View())
	passed := make([]bool, len(targets))
	var all sync.WaitGroup
	for i, m := range targets {
		all.Go(func() {
			res, err := r.control.call(r.leadership.ctx, m.Address, request{Op: opTryArchive}, archiveTimeout)
			passed[i] = err == nil && res.Refusal == nil
		})
	}
	all.Wait()
	for i, m := range targets {
		if passed[i] {
			able = append(able, m)
		}
	}
	return able
}

// try refuses unless this node reaches the cluster's own archive, and can write to it.
func (a *archiver) try() response {
	if err := a.usable(); err != nil {
		return refuse(err)
	}
	ctx, cancel := context.WithTimeout(a.ctx, archiveTimeout)
	defer cancel()
	recorded := a.state.Archive().Recorded
	listing, owner, err := a.look(ctx)
	switch {
	case err != nil:
	case owner.Cluster != a.clusterID() || listing.LastMark().Number < recorded:
		err = errors.New("this node's archive lacks the cluster's last record")
	default:
		err = objectstore.Check(ctx, a.archive)
	}
	if err != nil {
		return refuse(err)
	}
	return response{}
}
