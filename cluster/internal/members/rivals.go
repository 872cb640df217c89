package members

import (
	"fmt"
	"slices"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
)

// `init`, a restore and `recover` each make a new cluster of one node. An operator who runs one of them on
// every host gets several clusters, which would all issue the same IDs. So a cluster that has never had a
// second voter keeps asking its seeds, and issues nothing while one of them answers for another cluster.

// A Loner is the only voter that its cluster has ever had.
type Loner struct {
	// Untried is set until it has served for the first time.
	Untried bool
	// Predecessors are the clusters that it was restored from. The restore has skipped what they issued.
	Predecessors []string
	// Forerunners are the seeds at which it last found a cluster that had served before it, or was about to.
	Forerunners []string
}

// Rivals returns why a loner must issue nothing, or "" if it may issue. It also returns the loner's new Forerunners.
//
// A rival that falls silent no longer counts, unless it is a forerunner. That one may only be restarting,
// and may have issued the IDs with which the loner would begin. That goes for one that was untried when
// it last answered, too: it need not have the loner among its seeds, and may have served a moment later.
func (l Loner) Rivals(seeds []gossip.Seed) (reason string, forerunners []string) {
	for _, seed := range seeds {
		rivals := slices.DeleteFunc(slices.Clone(seed.Strangers), func(m gossip.Member) bool { return ident.IsDrill(m.Cluster) })
		fellSilent := len(seed.Silent) > 0 && slices.Contains(l.Forerunners, seed.Name)
		if fellSilent || slices.ContainsFunc(rivals, l.mayFollow) {
			forerunners = append(forerunners, seed.Name)
		}
		if fellSilent || slices.ContainsFunc(rivals, l.follows) {
			reason = latecomer(seed.Name)
		} else if len(rivals) > 0 && reason == "" {
			reason = rivalry(seed.Name, rivals[0].Cluster)
		}
	}
	return reason, forerunners
}

// mayFollow reports whether a stranger's cluster could issue IDs that the loner knows nothing of, and has not issued itself.
func (l Loner) mayFollow(stranger gossip.Member) bool {
	return l.Untried && !slices.Contains(l.Predecessors, stranger.Cluster)
}

// follows is mayFollow for a stranger that has served.
func (l Loner) follows(stranger gossip.Member) bool {
	return l.mayFollow(stranger) && !stranger.Untried
}

func rivalry(seed, cluster string) string {
	return fmt.Sprintf("this node issues nothing while %s, in its --join, answers for another cluster, %.40q: "+
		"both would issue the same IDs. Run `init`, a restore or `recover` on one host only. "+
		"Stop the other cluster's nodes, and start them on new, empty directories", seed, cluster)
}

func latecomer(seed string) string {
	return fmt.Sprintf("this node issues nothing, because %s, in its --join, has answered for another cluster, "+
		"which may have been in service first: both would issue the same IDs. Run `init`, a restore or `recover` on one host only. "+
		"To join that cluster, start this node on a new, empty directory. If that one has issued nothing, start it on one instead. "+
		"If the two have nothing to do with each other, correct --join", seed)
}
