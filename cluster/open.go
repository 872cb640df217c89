package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/elections"
	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/trace"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

// Open starts a node on its data directory. It does not wait for a cluster.
func Open(config Config) (*Node, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	n := &Node{config: config, state: fsm.New(), logs: logs.New(config.Logger), withdrawn: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	for _, step := range []func() error{n.openStore, n.openArchive, n.listen, n.startGossip, n.assemble, n.startRaft} {
		if err := step(); err != nil {
			n.abandon()
			return nil, err
		}
	}
	n.running.Go(n.withdraw)
	config.Logger.Debug("opened the data directory", "id", n.id)

	n.standing.Become(standing.Stored(n.store.Identity()))
	if !n.discovery.isLoner() {
		n.standing.NoteRivalry("")
	}
	n.mux.HandleLinks(n.forwarded)
	n.mux.HandleCalls(transport.Probe, n.answerProbe)
	n.mux.HandleCalls(transport.Control, n.answerControl)
	if !n.standing.Now().Votes() {
		<-n.withdrawn
		n.mux.Start() // only to say why
		return n, nil
	}
	n.mux.Start()
	n.elections.Watch()
	for _, loop := range []func(){
		n.trackLeader, n.discovery.discover, n.health.pollPeers, n.health.watchForCopies, n.watchArchive, n.noteCatchUp,
	} {
		n.running.Go(loop)
	}
	n.running.Go(func() { n.electors.trace.KeepClaiming(n.ctx) })
	n.running.Go(func() { n.raft.TakeSnapshots(n.ctx) })
	n.running.Go(func() { n.raft.NoteCommitted(n.ctx) })
	n.running.Go(func() { n.standing.PassProbation(n.ctx, config.ElectionTimeout) })
	return n, nil
}

// CheckUnused returns an error if another node has the data directory open.
func CheckUnused(dataDir string) error { return store.CheckUnused(dataDir) }

func (n *Node) openStore() (err error) {
	c := &n.config
	n.store, err = store.Open(store.Config{
		Dir: c.DataDir, Disk: c.Disk, Halt: c.Halt, Wrote: c.Events.Wrote, State: n.state,
		New: func() store.Identity { return store.Identity{ID: ident.NewNodeID(c.Random, c.Name)} },
	})
	if err != nil {
		return err
	}
	identity := n.store.Identity()
	if stored := standing.Stored(identity); stored.Phase == standing.Exiting {
		return stored.Refusal
	}
	if madeByInit := len(identity.Founders) == 1; madeByInit && identity.Boots == 0 {
		if err := c.Archive.CheckFounding(); err != nil {
			return err
		}
	}
	n.id = identity.ID
	n.standing = standing.NewKeeper(n.store, c.Logger, n.cancel, c.Halt)
	n.raft = consensus.New(consensus.Config{State: n.state, Store: n.store, Logs: n.logs, Halt: c.Halt, SnapshotEntries: c.SnapshotEntries})
	n.store.Update(func(i *store.Identity) {
		if i.Boots == 0 && i.Cluster != "" { // made by `init` or a restore
			i.Untried = true
		}
		i.Boots++
	})
	return n.writeFounders(identity)
}

// writeFounders starts the log of a cluster that was founded here, unless that has been done.
func (n *Node) writeFounders(identity store.Identity) error {
	last, err := n.store.LastIndex()
	if err != nil || len(identity.Founders) == 0 || last > 0 || identity.Snapshot.Index > 0 {
		return err
	}
	n.store.RaiseTerm(1)
	founders := raft.EncodeConfiguration(raft.Configuration{Servers: identity.Founders})
	return n.store.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: founders})
}

func (n *Node) listen() error {
	listener, err := n.config.Network.Listen(n.config.RaftAddr)
	if err != nil {
		return fmt.Errorf("listen for peers (--raft-addr): %w", err)
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	n.address = transport.NewAddress(n.id, net.JoinHostPort(n.config.Advertise, port))
	n.mux = transport.NewMux(transport.Config{
		Listener: listener,
		Dial:     n.config.Network.Dial,
		Self: func() transport.Identity {
			i := n.store.Identity()
			return transport.Identity{ID: i.ID, Cluster: i.Cluster, Predecessors: i.Predecessors, Probation: i.Probation}
		},
		Resolve: func(id string) string {
			if id == n.id {
				return "" // gossip may name a copy of this node
			}
			member, _ := n.gossip.Find(id)
			return member.RaftAddr
		},
		Succeeded:         func(successor string) { n.standing.Become(standing.Replaced(successor)) },
		PredecessorCalled: n.standing.PredecessorCalled,
		Keys:              n.config.Keys,
		KeyMismatch:       n.logs.KeyMismatch,
		Logger:            n.config.Logger,
	})
	n.control = &control{Caller: n.mux.Caller(transport.Control), store: n.store}
	return nil
}

func (n *Node) startGossip() (err error) {
	c, identity := &n.config, n.store.Identity()
	_, raftAddr := n.address.Split()
	n.gossip, err = gossip.Start(gossip.Config{
		Network: c.Network, Bind: c.GossipAddr, Advertise: c.Advertise, Known: identity.Peers,
		Keys: c.Keys.GossipKeys(), Logger: n.logs.Gossip(),
		Self: gossip.Member{
			ID: n.id, Boot: identity.Boots, Cluster: identity.Cluster, Untried: identity.Untried,
			HTTPAddr: c.HTTPAddr, RaftAddr: raftAddr, Nonvoter: c.Placement.Nonvoter,
		},
	})
	return err
}

// assemble gives each part what it needs. None of them runs yet.
func (n *Node) assemble() error {
	lastIndex, err := n.store.LastIndex()
	identity := n.store.Identity()
	_, raftAddr := n.address.Split()
	n.health = &health{
		ctx: n.ctx, id: n.id, config: &n.config, logs: n.logs, standing: n.standing, store: n.store, state: n.state, raft: n.raft,
		control: n.control, gossip: n.gossip, archiveTrouble: n.keeper.Trouble,
		witness: peers.NewWitness(identity.Witnessed), began: time.Now(), startIndex: max(lastIndex, identity.Snapshot.Index),
		run: peers.Run{Boot: identity.Boots, Nonce: randomNumber(n.config.Random), RaftAddr: raftAddr},
	}
	n.health.trace = &trace.Trace{ID: n.id, Run: n.health.run, Store: n.store, Raft: n.raft, Archive: n.keeper, Witness: n.health.witness}
	probes := n.mux.Caller(transport.Probe)
	n.peers = peers.NewPoller(n.ctx, peers.Config{
		Self: n.id, Raft: n.raft, State: n.state, Hashes: n.raft.Hashes(), Gossip: n.gossip, Now: n.config.Now,
		Own: n.health.own, Trade: n.health.trade, Hear: n.health.hear, Restarted: n.mux.PeerRestarted,
		Gone: func(id string) {
			n.control.Forget(id)
			probes.Forget(id)
		},
	})
	n.elections = elections.New(n.ctx, &n.running, elections.Config{
		Self: n.address, Timeout: n.config.ElectionTimeout, Logs: n.logs, Store: n.store, Raft: n.raft, Peers: n.peers,
		Probes: probes, RoundTrip: n.control.RoundTrip, Stores: n.control.stores,
	})
	n.electors = &electors{
		running: &n.running, id: n.id, store: n.store, raft: n.raft, control: n.control,
		trace: n.health.trace, startIndex: n.health.startIndex,
	}
	n.discovery = &discovery{
		ctx: n.ctx, running: &n.running, id: n.id, config: &n.config, logs: n.logs, standing: n.standing, store: n.store, raft: n.raft,
		control: n.control, gossip: n.gossip, peers: n.peers, elections: n.elections,
		checkArchive: func() error { return n.keeper.CheckEmpty(n.ctx) },
	}
	n.discovery.silentSeeds.Store(&n.config.Join)
	n.health.peers, n.health.discovery = n.peers, n.discovery
	n.proposer = newProposer(n)
	n.membership = &membership{
		config: &n.config, logs: n.logs, standing: n.standing, state: n.state, store: n.store, raft: n.raft,
		peers: n.peers, elections: n.elections, proposer: n.proposer, changes: make(chan change),
	}
	return err
}

func (n *Node) startRaft() error {
	started := make(chan struct{})
	defer close(started)
	cache, timeout := store.NewCache(n.store.Overlapping(n.raft.LeadsOthers)), n.config.ElectionTimeout
	n.elections.Transport = n.mux.Raft(transport.RaftConfig{
		Self:   n.address,
		Log:    cache,
		Synced: n.store.Synced,
		Replicating: func(term uint64, peer raft.ServerID) bool {
			<-started
			return n.raft.Leads(term) && n.raft.Members().Has(string(peer))
		},
		OnlyInSnapshot: func(index, _ uint64) bool { return index <= n.store.Identity().Snapshot.Index },
		VoterFor: func(candidate raft.ServerID) raft.ServerID {
			<-started
			voters := n.raft.Members().Voters()
			if len(voters) == 0 || voters.Has(string(candidate)) {
				return candidate
			}
			n.config.Logger.Debug("a vote is asked for by a node that is not known as a voter", "id", candidate)
			return raft.ServerID(voters[0].ID)
		},
		MayVote: n.health.mayVote,
		MayFollow: func(_ raft.ServerID, term uint64) bool {
			<-started
			return n.mayFollow(term)
		},
		MayStand:        n.elections.Pace.MayStand,
		MayLead:         n.elections.MayLead,
		Lease:           timeout,
		ExtraLease:      n.elections.ExtraLease,
		LostEntries:     func(follower raft.ServerID, index uint64) { n.health.witness.NoteLoss(string(follower), index) },
		ElectionTimeout: n.elections.Pace.Timeout,
		Logger:          n.logs.Raft(),
	})

	n.electors.noteStart(n.ctx)
	return n.raft.Start(cache, n.elections.Transport, timeout)
}

// abandon undoes a start that has failed.
func (n *Node) abandon() {
	n.cancel()
	if n.elections != nil && n.elections.Transport != nil {
		n.elections.Transport.(raft.WithClose).Close()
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

func randomNumber(random io.Reader) uint64 {
	return binary.BigEndian.Uint64(ident.RandomBytes(random, 8))
}
