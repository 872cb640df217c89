package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/archive"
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
	r := &replica{config: config, state: fsm.New(), logs: &logs{logger: config.Logger}, opened: time.Now(), gossipChanged: make(chan struct{}, 1)}
	r.pace.least = config.ElectionTimeout
	r.ctx, r.cancel = context.WithCancel(context.Background())
	n := &Node{replica: r, health: &health{replica: r, peers: map[string]*peer{}}}
	n.health.witness.seen, n.health.witness.nonce = map[string]testimony{}, binary.BigEndian.Uint64(randomBytes(config.Random, 8))
	n.elections = &elections{r, n.health, make(chan struct{}, 1)}
	n.archiver = &archiver{replica: r, wanted: make(chan struct{}, 1), switches: make(chan archiveSwitch)}
	if config.Archive.Store != nil {
		n.archiver.archive = &archive.Archive{Store: config.Archive.Store}
	}
	n.discovery = &discovery{r, n.health, n.elections, n.archiver}
	n.proposer = &proposer{replica: r, health: n.health, elections: n.elections, archiver: n.archiver}
	n.archiver.proposer = n.proposer
	n.membership = &membership{replica: r, health: n.health, elections: n.elections, proposer: n.proposer, changes: make(chan change)}
	n.health.silentSeeds.Store(&config.Join)
	n.proposer.whileLeading, n.proposer.waiters.New = n.membership.manage, func() any { return newWaiter() }
	n.proposer.route.Store(&route{changed: make(chan struct{})})
	for _, start := range []func() error{n.openStore, n.archiver.checkStore, n.listen, func() error { return r.startRaft(n.health) }} {
		if err := start(); err != nil {
			n.abandon()
			return nil, err
		}
	}
	r.withdrawn = make(chan struct{})
	r.running.Go(r.withdraw)
	config.Logger.Debug("opened the data directory", "id", r.id)

	n.mux.HandleLinks(n.proposer.forwarded)
	n.mux.HandleCalls(transport.Probe, n.answerProbe)
	n.mux.HandleCalls(transport.Control, n.answerControl)
	n.health.witness.began, n.health.witness.startIndex = time.Now(), r.raft.LastIndex()
	out := r.staysOut()
	if n.mux.Start(); out {
		return n, nil
	}
	for _, loop := range []func(){
		n.proposer.trackLeader, n.discovery.discover, n.health.pollPeers, n.health.watchForCopies,
		n.elections.keepPace, n.elections.watchLeader, n.elections.watchDisk, n.takeSnapshots, n.archiver.watch,
	} {
		n.running.Go(loop)
	}
	return n, nil
}

// CheckUnused returns an error if another node has the data directory open.
func CheckUnused(dataDir string) error { return store.CheckUnused(dataDir) }

func (r *replica) openStore() (err error) {
	r.store, err = store.Open(store.Config{
		Dir:   r.config.DataDir,
		Disk:  r.config.Disk,
		New:   func() store.Identity { return store.Identity{ID: newID(r.config.Random, r.config.Name)} },
		Halt:  r.config.Halt,
		Wrote: r.config.Events.Wrote,
		State: r.state,
	})
	if err != nil {
		return err
	}
	identity := r.store.Identity()
	if err := checkSuccession(identity); err != nil {
		return err
	}
	r.id = identity.ID
	r.machine = &machine{state: r.state, logger: r.config.Logger, halt: r.config.Halt, formatSeen: r.learnFormat}
	r.machine.grown = make(chan struct{}, 1)
	r.machine.committed.Store(new(membersOf(identity.Snapshot.Members)))
	r.machine.hashes.restart(r.state.RunningHash())
	r.learnFormat(r.state.Format())
	r.store.Update(func(i *store.Identity) {
		if i.Boots == 0 && i.Cluster != "" { // made by `init` or a restore
			i.Untried = true
		}
		i.Boots++
	})
	return r.writeFounders()
}

func (r *replica) listen() error {
	listener, err := r.config.Network.Listen(r.config.RaftAddr)
	if err != nil {
		return fmt.Errorf("listen for peers (--raft-addr): %w", err)
	}
	hostPort := net.JoinHostPort(r.config.Advertise, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	r.address = transport.NewAddress(r.id, hostPort)
	r.mux = transport.NewMux(transport.Config{
		Listener: listener,
		Dial:     r.config.Network.Dial,
		Self: func() transport.Identity {
			i := r.store.Identity()
			return transport.Identity{ID: i.ID, Cluster: i.Cluster, Predecessors: i.Predecessors, Probation: i.Probation}
		},
		Resolve: func(id string) string {
			if id == r.id {
				return "" // gossip may name a copy of this node
			}
			member, _ := r.gossip.Find(id)
			return member.RaftAddr
		},
		Succeeded:         r.succeeded,
		PredecessorCalled: r.oldCalls.note,
		Keys:              r.config.Keys,
		KeyMismatch:       r.logs.keyMismatch,
		Logger:            r.config.Logger,
	})
	r.control, r.probes = r.mux.Caller(transport.Control), r.mux.Caller(transport.Probe)

	identity := r.store.Identity()
	r.gossip, err = gossip.Start(gossip.Config{
		Network:   r.config.Network,
		Bind:      r.config.GossipAddr,
		Advertise: r.config.Advertise,
		Self:      gossip.Member{ID: r.id, Boot: identity.Boots, Cluster: identity.Cluster, HTTPAddr: r.config.HTTPAddr, RaftAddr: hostPort, Nonvoter: r.config.Placement.Nonvoter, Untried: identity.Untried},
		Known:     identity.Peers,
		Keys:      r.config.Keys.GossipKeys(),
		Changed:   func() { signal(r.gossipChanged) },
		Logger:    r.logs.gossip(),
	})
	return err
}

func (r *replica) startRaft(health *health) (err error) {
	started := make(chan struct{})
	defer close(started)
	cache := store.NewCache(r.store)
	r.peerNet = r.mux.Raft(transport.RaftConfig{
		Self: r.address,
		Log:  cache,
		Replicating: func(term uint64, peer raft.ServerID) bool {
			<-started
			return r.leads(term) && r.members().has(string(peer))
		},
		OnlyInSnapshot: func(index, _ uint64) bool { return index <= r.store.Identity().Snapshot.Index },
		VoterFor: func(candidate raft.ServerID) raft.ServerID {
			<-started
			voters := r.members().voters()
			if len(voters) == 0 || voters.has(string(candidate)) {
				return candidate
			}
			r.config.Logger.Debug("a vote is asked for by a node that is not known as a voter", "id", candidate)
			return raft.ServerID(voters[0].id)
		},
		MayVote:         health.mayVote,
		MayStand:        r.pace.mayStand,
		Lease:           r.config.ElectionTimeout,
		ExtraLease:      r.pace.extra,
		LostEntries:     health.witness.noteLoss,
		PreVotePatience: r.config.ElectionTimeout / 2,
		Logger:          r.logs.raft(),
	})

	c := raft.DefaultConfig()
	c.LocalID, c.Logger, c.NoLegacyTelemetry = raft.ServerID(r.id), r.logs.raft(), true
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = r.config.ElectionTimeout, r.config.ElectionTimeout, r.config.ElectionTimeout
	c.MaxAppendEntries = transport.RaftBatch
	c.ShutdownOnRemove = false
	c.NoSnapshotRestoreOnStart = true   // openStore has done it
	c.SnapshotThreshold = math.MaxInt64 // takeSnapshots decides
	c.TrailingLogs = r.config.SnapshotEntries
	r.machine.installed = func() error {
		r.machine.committed.Store(new(membersOf(r.store.Identity().Snapshot.Members)))
		return r.dropOvertaken(cache)
	}
	if err := r.dropOvertaken(cache); err != nil { // a crash may have come first
		return err
	}
	r.raft, err = raft.NewRaft(c, r.machine, cache, r.store, r.store.Snapshots(), r.peerNet)
	return err
}

// abandon undoes a start that has failed.
func (r *replica) abandon() {
	r.cancel()
	if closer, ok := r.peerNet.(raft.WithClose); ok {
		closer.Close()
	}
	if r.gossip != nil {
		r.gossip.Close()
	}
	if r.mux != nil {
		r.mux.Close()
	}
	if r.store != nil {
		r.store.Close()
	}
}
