package faults

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{
		Name: "upgrade", About: "found the cluster on the release, upgrade it node by node, go back, upgrade again and finish",
		Weight: 5, NeedsRelease: true, Turns: len(upgradeSteps), strike: upgrade,
	})
}

// upgradeSteps are taken one a round, so that other faults meet every mix of
// versions. The last is repeated for the rest of the run.
var upgradeSteps = []func(*blow) error{
	func(b *blow) error { return b.swapBySnapshot(nodes.Today) },
	func(b *blow) error { return b.swapAllBut(0, nodes.Today) },
	func(b *blow) error { return b.swapBySnapshot(nodes.Released) },
	func(b *blow) error { return b.swapAllBut(0, nodes.Released) },
	finishTooEarly,
	finish,
	goBackTooLate,
}

var finishUpgrade = api.Post("/v1/upgrade/finish")

func upgrade(b *blow) error { return upgradeSteps[min(b.turn, len(upgradeSteps)-1)](b) }

// swapBySnapshot swaps the first node, which stays down until it needs a
// snapshot. That can come only from the other version.
func (b *blow) swapBySnapshot(to nodes.Version) error {
	victim := b.victim()
	if err := victim.Stop(); err != nil {
		return err
	}
	if err := b.awaitService(); err != nil {
		return err
	}
	if err := b.outrunLog(); err != nil {
		return err
	}
	if b.record.Missed != "" {
		return errors.New(b.record.Missed)
	}
	return b.startAs(victim, to)
}

// swapAllBut is a rolling restart that leaves so many nodes on the other version.
func (b *blow) swapAllBut(left int, to nodes.Version) error {
	due := slices.DeleteFunc(b.lineUp(), func(n *nodes.Node) bool { return n.Version == to })
	return nodes.Each(due[:len(due)-left], func(n *nodes.Node) error {
		b.hit(n)
		if err := n.Stop(); err != nil {
			return err
		}
		return b.startAs(n, to)
	})
}

// startAs starts a node on a version, and checks that the versions agree on the state.
func (b *blow) startAs(n *nodes.Node, version nodes.Version) error {
	n.Version = version
	if err := n.Start(); err != nil {
		return err
	}
	if err := b.Await(b.ctx, checkers.RecoveryLimit, b.Whole); err != nil {
		return fmt.Errorf("with %s on %s: %w", n.Name, version, err)
	}
	if err := b.administer(n); err != nil {
		return err
	}
	return b.CompareVersions(b.ctx, checkers.RecoveryLimit, n)
}

// administer creates, changes and retires generators through a node. The workloads
// made theirs at the start, so two versions would otherwise never apply such entries.
func (b *blow) administer(through *nodes.Node) error {
	name := fmt.Sprintf("upgrade-%d-%s", b.turn, through.Name)
	for _, req := range []api.Request{
		api.Put("/v1/sequences/"+name, ""),
		api.Post("/v1/sequences/%s/advance?past=100", name),
		{Method: http.MethodDelete, Path: "/v1/sequences/" + name},
		api.Put("/v1/codespaces/"+name, ""),
		api.Post("/v1/codespaces/%s/freeze", name),
		{Method: http.MethodPost, Path: "/v1/codespaces/" + name + "/imports", Body: "spring\nwinter\n"},
		api.Post("/v1/codespaces/%s/resume", name),
		api.Put("/v1/snowflakes/"+name, ""),
	} {
		if err := b.Await(b.ctx, checkers.RecoveryLimit, func() error { return through.Call(req, changeTimeout, nil).Err() }); err != nil {
			return fmt.Errorf("%s %s at %s: %w", req.Method, req.Path, through.Name, err)
		}
	}
	return nil
}

// finishTooEarly upgrades all nodes but one, which must keep the cluster at its format.
func finishTooEarly(b *blow) error {
	if err := b.swapAllBut(1, nodes.Today); err != nil {
		return err
	}
	old := b.Nodes[slices.IndexFunc(b.Nodes, func(n *nodes.Node) bool { return n.Version == nodes.Released })]
	asked := b.shuffled(b.Others(old))[0]
	var result api.Result
	err := b.Await(b.ctx, checkers.RecoveryLimit, func() error {
		// Other replies may come of an election.
		if result = asked.Call(finishUpgrade, changeTimeout, nil); result.Status == http.StatusConflict {
			return nil
		}
		return result.Err()
	})
	if err == nil && (result.Status != http.StatusConflict || !strings.Contains(result.Detail, old.Name)) {
		err = fmt.Errorf("with %s on the release, finishing gave %d %q, and not a 409 that names it", old.Name, result.Status, result.Detail)
	}
	return err
}

func finish(b *blow) error {
	if err := b.swapAllBut(0, nodes.Today); err != nil {
		return err
	}
	before, err := b.Nodes[0].Format()
	if err != nil {
		return err
	}
	if err := b.change(b.Up(), finishUpgrade, http.StatusOK); err != nil {
		return err
	}
	return b.Await(b.ctx, checkers.RecoveryLimit, func() error {
		return nodes.Each(b.Nodes, func(n *nodes.Node) error {
			format, err := n.Format()
			if err == nil && format <= before {
				err = fmt.Errorf("%s has format %d, and the cluster had %d before it was told to finish", n.Name, format, before)
			}
			return err
		})
	})
}

// goBackTooLate starts the release on an upgraded directory. It must refuse, and do no harm.
func goBackTooLate(b *blow) error {
	victim := b.victim()
	if err := victim.Stop(); err != nil {
		return err
	}
	victim.Version = nodes.Released
	reason, err := victim.StartInVain()
	victim.Version = nodes.Today
	b.onHeal(victim.Start)
	if err == nil && !strings.Contains(reason, "newer version") {
		err = fmt.Errorf("the release on %s did not say that the data is from a newer version, but: %s", victim.Name, reason)
	}
	return err
}
