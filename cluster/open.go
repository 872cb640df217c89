package cluster

import (
	"context"
	"fmt"
	"math"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

// Open starts a node on its data directory. It does not wait for a cluster.
func Open(config Config) (*Node, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	n := &Node{config: config, state: fsm.New(), logs: newLogs(config.Logger), gossipChanged: make(chan struct{}, 1)}
	n.opened, n.logTurn = time.Now(), make(chan struct{}, 1)
	n.silentSeeds.Store(&config.Join)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.survey.peers = map[string]*peer{}
	n.route.Store(&route{changed: make(chan struct{})})
	for _, start := range []func() error{n.openStore, n.listen, n.startRaft} {
		if err := start(); err != nil {
			n.abandon()
			return nil, err
		}
	}
	n.withdraw = sync.OnceValue(func() raft.Future {
		n.cancel()
		defer n.gossip.Close()
		return n.raft.Shutdown()
	})

	n.mux.HandleLinks(n.forwarded)
	n.mux.HandleCalls(transport.Probe, n.answerProbe)
	n.mux.HandleCalls(transport.Control, n.answerControl)
	n.mux.Start()
	if n.store.Identity().Removed {
		n.stopServing()
		return n, nil
	}
	for _, loop := range []func(){n.steer, n.discover, n.surveyPeers, n.watchLeader, n.watchDisk, n.takeSnapshots} {
		n.running.Go(loop)
	}
	return n, nil
}

// CheckUnused returns an error if another node has the data directory open.
func CheckUnused(dataDir string) error { return store.CheckUnused(dataDir) }

func (n *Node) openStore() (err error) {
	n.store, err = store.Open(store.Config{
		Dir:   n.config.DataDir,
		New:   func() store.Identity { return store.Identity{ID: newID(n.config.Name)} },
		Halt:  n.config.Halt,
		Wrote: n.config.Events.Wrote,
		State: n.state,
	})
	if err != nil {
		return err
	}
	identity := n.store.Identity()
	if identity.Successor != "" {
		return errSucceeded(identity.Successor)
	}
	n.id = identity.ID
	n.machine = &machine{state: n.state, halt: n.config.Halt, formatSeen: n.learnFormat}
	n.machine.committed.Store(new(membersOf(identity.Snapshot.Members)))
	n.learnFormat(n.state.Format())
	n.machine.snapshotBytes.Store(identity.Snapshot.Size)
	n.store.Update(func(i *store.Identity) { i.Boots++ })
	return n.writeFounders()
}

func (n *Node) listen() error {
	listener, err := net.Listen("tcp", n.config.RaftAddr)
	if err != nil {
		return fmt.Errorf("listen for peers (--raft-addr): %w", err)
	}
	hostPort := net.JoinHostPort(n.config.Advertise, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	n.address = transport.NewAddress(n.id, hostPort)
	n.mux = transport.NewMux(transport.Config{
		Listener: listener,
		Self: func() transport.Identity {
			i := n.store.Identity()
			return transport.Identity{ID: i.ID, Cluster: i.Cluster, Predecessors: i.Predecessors}
		},
		Resolve: func(id string) string {
			member, _ := n.gossip.Find(id)
			return member.RaftAddr
		},
		Succeeded:   n.succeeded,
		Keys:        n.config.Keys,
		KeyMismatch: n.logs.keyMismatch,
		Logger:      n.config.Logger,
	})
	n.control, n.probes = n.mux.Caller(transport.Control), n.mux.Caller(transport.Probe)

	identity := n.store.Identity()
	n.gossip, err = gossip.Start(gossip.Config{
		Bind:      n.config.GossipAddr,
		Advertise: n.config.Advertise,
		Self:      gossip.Member{ID: n.id, Boot: identity.Boots, Cluster: identity.Cluster, HTTPAddr: n.config.HTTPAddr, RaftAddr: hostPort},
		Known:     identity.Peers,
		Keys:      n.config.Keys.GossipKeys(),
		Changed:   func() { signal(n.gossipChanged) },
		Logger:    n.logs.gossip(),
	})
	return err
}

func (n *Node) startRaft() error {
	started := make(chan struct{})
	defer close(started)
	n.peerNet = n.mux.Raft(transport.RaftConfig{
		Self: n.address,
		Replicating: func(term uint64, peer raft.ServerID) bool {
			<-started
			return n.leads(term) && n.members().has(string(peer))
		},
		OnlyInSnapshot: func(index, _ uint64) bool { return index <= n.store.Identity().Snapshot.Index },
		AnyVoter: func() (id raft.ServerID) {
			<-started
			for _, voter := range n.members().voters() {
				id = raft.ServerID(voter.id)
			}
			return id
		},
		PreVotePatience: n.config.ElectionTimeout / 2,
		Logger:          n.logs.raft(),
	})

	c := raft.DefaultConfig()
	c.LocalID, c.Logger, c.NoLegacyTelemetry = raft.ServerID(n.id), n.logs.raft(), true
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = n.config.ElectionTimeout, n.config.ElectionTimeout, n.config.ElectionTimeout
	c.MaxAppendEntries = 32 // each may be a megabyte
	c.ShutdownOnRemove = false
	c.NoSnapshotRestoreOnStart = true   // openStore has done it
	c.SnapshotThreshold = math.MaxInt64 // takeSnapshots decides
	c.TrailingLogs = n.config.SnapshotEntries
	cache, err := raft.NewLogCache(128, n.store)
	if err != nil {
		return err
	}
	n.machine.installed = func() error {
		n.machine.committed.Store(new(membersOf(n.store.Identity().Snapshot.Members)))
		return n.dropOvertaken(cache)
	}
	if err := n.dropOvertaken(cache); err != nil { // a crash may have come first
		return err
	}
	n.raft, err = raft.NewRaft(c, n.machine, cache, n.store, n.store.Snapshots(), n.peerNet)
	return err
}

// abandon undoes a start that has failed.
func (n *Node) abandon() {
	n.cancel()
	if closer, ok := n.peerNet.(raft.WithClose); ok {
		closer.Close()
	}
	if n.gossip != nil {
		n.gossip.Close()
	}
	if n.mux != nil {
		n.mux.Close()
	}
	if n.store != nil {
		n.store.Close()
	}
}
