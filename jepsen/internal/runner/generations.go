package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/faults"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

const (
	startLimit = 30 * time.Second
	// proofLimit is how long a generation has to prove itself. After a restore,
	// snowflakes wait for 22 s and their longest lease.
	proofLimit = time.Minute
)

// headrooms are given to the workloads' sequences in turn. With the first, horizons rise
// many times a second, and are met when the archive is away. With the second, a cluster that
// was replaced goes on issuing beside its successor until its next record.
var headrooms = []int{20_000, 1_000_000_000}

// A generation is a cluster from its founding until a disaster, with clients of its own.
type generation struct {
	number  int // from 1
	cluster *nodes.Cluster
	load    *load // nil until the cluster is set up
	began   time.Duration
	proven  bool
}

// A lineage is the generations of a run. Without disasters there is one.
type lineage struct {
	*plan
	site, spareSite []hosts.Host
	archive         *nodes.Archive // nil without one
	recorder        *history.Recorder
	current         *generation
	abandoned       *generation // the one before, while it is left running
}

// hostCount allows for a second cluster, and for the archive's disk.
func (p *plan) hostCount() int {
	if p.Archive {
		return 2*p.Nodes + 1
	}
	return p.Nodes
}

// newLineage shares the hosts out, and starts nothing yet.
func (p *plan) newLineage(all []hosts.Host) (l *lineage, err error) {
	l = &lineage{plan: p, site: all[:p.Nodes]}
	if p.Archive {
		l.spareSite = all[p.Nodes : 2*p.Nodes]
		l.archive, err = nodes.NewArchive(all[2*p.Nodes])
	}
	return l, err
}

// start starts a generation's cluster, and sets it up. The first has nothing to found it from.
func (l *lineage) start(ctx context.Context, number int, found func(*nodes.Cluster) error) error {
	logs := nodes.LogDir(l.Out, number)
	if err := os.MkdirAll(logs, 0o755); err != nil {
		return err
	}
	cluster, err := nodes.Start(nodes.Config{
		Hosts: l.site, LogDir: logs, Version: l.founders, Secure: l.Secure, Bug: l.Bug, Flags: l.serverFlags, Archive: l.archive, Prepare: found,
	})
	if err != nil {
		return err
	}
	l.current = &generation{number: number, cluster: cluster}
	if err := l.setUp(ctx, l.current); err != nil {
		return fmt.Errorf("the cluster did not start (its logs are in %s): %w", logs, err)
	}
	return nil
}

// setUp waits for a cluster. It defines the generators only in the first: a restore must bring them back.
func (l *lineage) setUp(ctx context.Context, g *generation) error {
	cluster := g.cluster
	if err := cluster.Await(ctx, startLimit, cluster.Whole); err != nil {
		return err
	}
	if g.number > 1 {
		return nil
	}
	requests := slices.Clone(faults.Setup)
	for i, w := range l.workloads {
		for _, req := range w.Setup {
			if l.Archive && !w.Exact && strings.HasPrefix(req.Path, "/v1/sequences/") {
				req.Body = withHeadroom(req.Body, headrooms[(l.Seed+uint64(i))%uint64(len(headrooms))])
			}
			requests = append(requests, req)
		}
	}
	for _, req := range requests {
		err := cluster.Await(ctx, checkers.RecoveryLimit, func() error { return cluster.Nodes[0].Call(req, startLimit, nil).Err() })
		if err != nil {
			return fmt.Errorf("%s %s: %w", req.Method, req.Path, err)
		}
	}
	return nil
}

// withHeadroom adds to the JSON of a definition, which may be empty.
func withHeadroom(definition string, headroom int) string {
	fields := map[string]json.RawMessage{"headroom": fmt.Append(nil, headroom)}
	_ = json.Unmarshal([]byte(definition), &fields) // an empty one adds no field
	text, _ := json.Marshal(fields)                 // they are all JSON
	return string(text)
}

// succeed replaces the current generation, which a disaster has struck.
func (l *lineage) succeed(ctx context.Context, sequel faults.Sequel) (*nodes.Cluster, error) {
	old := l.current
	if sequel.Elsewhere {
		l.abandoned, l.site, l.spareSite = old, l.spareSite, l.site
	} else if err := old.end(); err != nil {
		return nil, err
	}
	if err := l.start(ctx, old.number+1, sequel.Found); err != nil {
		return nil, err
	}
	if err := l.recheck(); err != nil {
		return nil, err
	}
	l.startLoad(ctx)
	return l.current.cluster, nil
}

// proven reports whether the current generation may end: it has issued enough that a
// repeat would show, and its predecessor has stopped. To take too long is an error.
func (l *lineage) proven() (bool, error) {
	g := l.current
	if g.proven || !l.Archive {
		return true, nil
	}
	// The last nodes of a cluster that stops may never hear why.
	if old := l.abandoned; old != nil && len(old.cluster.Up()) <= l.Nodes/2 {
		l.abandoned = nil
		if err := errors.Join(old.cluster.Kill(), nodes.Each(old.cluster.Nodes, (*nodes.Node).Wipe), old.end()); err != nil {
			return false, err
		}
	}
	lacking := checkers.EnoughIssued(l.Workloads, l.recorder.Ops(), g.number)
	g.proven = l.abandoned == nil && len(lacking) == 0
	switch {
	case g.proven || l.recorder.Now()-g.began < proofLimit:
		return g.proven, nil
	case l.abandoned != nil:
		return false, fmt.Errorf("generation %d still ran %s after it was replaced", l.abandoned.number, proofLimit)
	}
	return false, fmt.Errorf("after %s, %s", proofLimit, lacking[0].Message)
}

// end kills the nodes and sends their clients away. It may be called again.
func (g *generation) end() error {
	if g == nil {
		return nil
	}
	if g.load != nil {
		g.load.giveUp()
	}
	err := g.cluster.Close()
	if g.load != nil {
		_ = g.load.finish() // that the workloads were cut short is no news
	}
	return err
}

func (l *lineage) close() error { return errors.Join(l.current.end(), l.abandoned.end()) }
