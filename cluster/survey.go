package cluster

import (
	"context"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

const surveyInterval = 500 * time.Millisecond

// Survey asks around at config's Join addresses without starting a node, until enough
// is content or ctx ends. It gives enough the cluster ID of each node that it has
// found, by name. That is empty for a node which is in no cluster.
func Survey(ctx context.Context, config Config, enough func(clusterIDs map[string]string) bool) error {
	if err := config.check(); err != nil {
		return err
	}
	self := gossip.Member{ID: ident.NewNodeID(config.Random, "survey"), Nonvoter: true}
	g, err := gossip.Start(gossip.Config{
		Network: config.Network, Bind: config.GossipAddr, Advertise: config.Advertise, Self: self,
		Keys: config.Keys.GossipKeys(), Logger: logs.New(config.Logger).Gossip(),
	})
	if err != nil {
		return err
	}
	defer g.Close()
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = surveyInterval {
		for _, seed := range config.Join {
			g.Join(ctx, seed)
		}
		clusterIDs := map[string]string{}
		for _, m := range g.Present() {
			if m.ID != self.ID {
				clusterIDs[ident.NameOf(m.ID)] = max(clusterIDs[ident.NameOf(m.ID)], m.Cluster) // a namesake with none must not hide one
			}
		}
		if enough(clusterIDs) {
			return nil
		}
	}
	return ctx.Err()
}
