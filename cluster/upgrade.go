package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// A cluster's format is decided twice: by its founders, and by FinishUpgrade. Both
// decisions are final, so a node may learn of one from any member, not only from
// the log. It then marks its data directory, which turns older releases away.

// learnFormat notes that the cluster has at least this format.
func (r *replica) learnFormat(format fsm.Format) {
	if format <= fsm.NewestFormat && r.store.RaiseFormat(format) {
		r.config.Logger.Info("the cluster has a new format; older versions can no longer use this data directory", "format", int(format))
	}
}

// adoptFormat puts the format that the founders chose into the state, before a
// new leader serves anything. It reports whether the leadership can go on.
func (l *leadership) adoptFormat() bool {
	format := l.Format()
	if format <= l.state.Format() {
		return true
	}
	return l.commitAlone(&fsm.RaiseFormat{To: format})
}

// maxFormat returns the newest format that a node knew when it last answered.
func (h *health) maxFormat(id string) fsm.Format {
	if id == h.id {
		return h.config.MaxFormat
	}
	return max(h.peer(id).MaxFormat, fsm.FirstFormat)
}

func errTooOld(id string, knows, needs fsm.Format) error {
	return problem.New(problem.Conflict, "the node %s cannot join: its version of ticketd knows only format %d, and the cluster has moved to format %d; upgrade that node",
		nameOf(id), knows, needs)
}

// FinishUpgrade moves the cluster to the newest format that this release knows.
// After that no node can go back to an older release. It refuses while a member is
// older, or silent.
func (n *Node) FinishUpgrade(ctx context.Context) (Overview, error) {
	if err := n.CatchUp(ctx); err != nil {
		return Overview{}, err
	}
	// The leader checks too, but if it is older it does not know the request.
	n.health.refresh(ctx)
	if n.state.Format() == fsm.NewestFormat {
		return n.LastOverview(), nil
	}
	if err := n.health.checkUpgraded(fsm.NewestFormat); err != nil {
		return Overview{}, err
	}
	return n.askLeader(ctx, request{Op: opFinish, Format: fsm.NewestFormat})
}

// finishUpgrade runs where membership is changed, so no node can join meanwhile.
func (ms *membership) finishUpgrade(format fsm.Format) response {
	if ms.state.Format() < format {
		if err := ms.health.checkUpgraded(format); err != nil {
			return refuse(err)
		}
		if ms.proposer.do(ms.current.ctx, &fsm.RaiseFormat{To: format}) != nil {
			return response{Again: true}
		}
	}
	ms.health.refresh(ms.current.ctx) // this tells the others
	return ms.done()
}

// checkUpgraded checks that every member runs, and knows a format.
func (h *health) checkUpgraded(format fsm.Format) error {
	var obstacles []string
	for _, m := range h.members() {
		if !h.alive(m) {
			obstacles = append(obstacles, nameOf(m.id)+" does not answer")
		} else if knows := h.maxFormat(m.id); knows < format {
			obstacles = append(obstacles, fmt.Sprintf("%s is older and knows only format %d", nameOf(m.id), knows))
		}
	}
	if len(obstacles) > 0 {
		return problem.New(problem.Conflict, "the cluster cannot move to format %d: %s; upgrade and start every member, or remove it", format, strings.Join(obstacles, ", "))
	}
	return nil
}

// withFormats fills in what a leader of the first release leaves out.
func (n *Node) withFormats(o Overview) Overview {
	if o.Format == 0 {
		for i := range o.Nodes {
			o.Nodes[i].MaxFormat = n.health.maxFormat(o.Nodes[i].ID)
		}
		o.Format = fsm.FirstFormat
		o.Warnings = append(o.Warnings, upgradeWarnings(o)...)
	}
	return o
}

// upgradeWarnings says what an upgrade has left to do.
func upgradeWarnings(o Overview) (warnings []string) {
	newest := o.Format
	for _, node := range o.Nodes {
		if newest = max(newest, node.MaxFormat); node.MaxFormat < o.Format {
			warnings = append(warnings, errTooOld(node.ID, node.MaxFormat, o.Format).Error())
		}
	}
	if newest > o.Format {
		warnings = append(warnings, fmt.Sprintf("an upgrade is unfinished: the cluster is at format %d; once every node knows format %d, run `ticketd upgrade finish`", o.Format, newest))
	}
	return warnings
}
