package peers

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

const (
	PollInterval = 500 * time.Millisecond
	PollTimeout  = time.Second

	// LagLimit is how long a node may take to apply a committed entry, and still keep up. A count of entries
	// would not do: a distant voter is hundreds behind under load, yet can catch up in one round trip.
	LagLimit = time.Second
	// maxLag is how many entries a node may be behind and count as caught up, until the poller has run for LagLimit.
	maxLag = 256
)

// Raft is what a poller reads of its node's Raft.
type Raft interface {
	Members() Members
	LeaderID() string
	CommitIndex() uint64
}

// Config connects a poller to its node.
type Config struct {
	Self   string
	Raft   Raft
	State  *fsm.State
	Hashes *Hashes
	Gossip *gossip.Gossip
	Now    func() time.Time // the time of day

	// Own returns what the node says of itself. It must not wait for the disk.
	Own func() Report
	// Trade sends the node's report to a peer, and returns the peer's.
	Trade func(ctx context.Context, to transport.Address) (Report, error)
	// Hear acts on a peer's report. It may wait for the disk.
	Hear func(from string, report Report)
	// Restarted is told of a peer that runs in a new process, and Gone of one that is no longer polled.
	Restarted, Gone func(id string)
}

// A Poller asks every member how it is, and every other node that gossip knows.
type Poller struct {
	Config
	ctx     context.Context
	began   time.Time
	running sync.WaitGroup

	mu       sync.Mutex
	peers    map[string]*polled
	frontier frontier
}

type polled struct {
	Peer
	leftBoot uint64        // the last boot that said goodbye
	polling  chan struct{} // closed when the poll under way ends; nil if there is none
}

// NewPoller returns a poller that starts no poll once ctx has ended.
func NewPoller(ctx context.Context, config Config) *Poller {
	return &Poller{Config: config, ctx: ctx, began: time.Now(), peers: map[string]*polled{}}
}

// Wait waits for the polls under way.
func (p *Poller) Wait() { p.running.Wait() }

// View returns what is known now. It asks nobody.
func (p *Poller) View() View {
	v := View{
		Self: p.Self, Leader: p.Raft.LeaderID(), Began: p.began, Now: time.Now(),
		Members: p.Raft.Members(), Present: p.Gossip.Present(), Peers: map[string]Peer{},
	}
	own := Peer{Report: p.Own(), Heard: v.Now, Answers: true}
	own.Lags = own.Applied < p.dueIndex()
	own.CaughtUp = own.Member && !own.Lags
	for id := range p.targets(v.Members, v.Present) {
		v.Peers[id] = p.Peer(id)
	}
	v.Peers[p.Self] = own
	for id, peer := range v.Peers {
		peer.Gossip, _ = p.Gossip.Find(id)
		peer.Left = peer.Left && peer.Gossip.Boot <= peer.Boot
		peer.Expelled = p.State.Expelled(id)
		peer.Differs = p.Hashes.Differs(id)
		v.Peers[id] = peer
	}
	return v
}

// Peer returns what the polls alone say of another node.
func (p *Poller) Peer(id string) Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.peers[id]
	if known == nil {
		return Peer{}
	}
	peer := known.Peer
	peer.Boot = max(peer.Boot, known.leftBoot)
	peer.Left = known.leftBoot > 0 && known.leftBoot == peer.Boot
	return peer
}

// NoteGoodbye is told of a peer's run that has said that it is stopping.
func (p *Poller) NoteGoodbye(id string, boot uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if peer := p.peers[id]; peer != nil {
		peer.leftBoot = boot
	}
}

// Refresh polls everyone. It waits for the answers, but not for a node that let its last poll time out.
func (p *Poller) Refresh(ctx context.Context) {
	// A poll that is under way may have been answered before this call, so let those end first.
	p.awaitPolls(ctx)
	p.Poll()
	p.awaitPolls(ctx)
}

func (p *Poller) awaitPolls(ctx context.Context) {
	var polls []chan struct{}
	p.mu.Lock()
	for _, peer := range p.peers {
		if peer.polling != nil && !peer.TimedOut {
			polls = append(polls, peer.polling)
		}
	}
	p.mu.Unlock()
	for _, done := range polls {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// Poll starts a poll of each node that has none under way, and does not wait for the answers.
func (p *Poller) Poll() {
	targets := p.targets(p.Raft.Members(), p.Gossip.Present())
	p.mu.Lock()
	defer p.mu.Unlock()
	for id := range p.peers {
		if targets[id] == "" {
			delete(p.peers, id)
			p.Gone(id)
		}
	}
	for id, address := range targets {
		if p.peers[id] == nil {
			p.peers[id] = new(polled)
		}
		if peer := p.peers[id]; peer.polling == nil && p.ctx.Err() == nil {
			peer.polling = make(chan struct{})
			p.running.Go(func() { p.pollOne(id, address, peer) })
		}
	}
}

func (p *Poller) targets(all Members, present []gossip.Member) map[string]transport.Address {
	targets := map[string]transport.Address{}
	for _, m := range present {
		targets[m.ID] = transport.NewAddress(m.ID, m.RaftAddr)
	}
	for _, m := range all {
		targets[m.ID] = m.Address
	}
	delete(targets, p.Self)
	return targets
}

func (p *Poller) pollOne(id string, address transport.Address, peer *polled) {
	q := question{asked: time.Now(), committed: p.Raft.CommitIndex(), due: p.dueIndex()}
	report, err := p.Trade(p.ctx, address)
	p.mu.Lock()
	if err == nil && peer.Boot > 0 && report.Boot > peer.Boot {
		p.Restarted(id)
	}
	peer.note(q, report, err)
	p.mu.Unlock()

	// This comes last because it may wait for the disk, and a leader with a bad one must know who can take over.
	if err == nil && p.ctx.Err() == nil {
		p.Hear(id, report)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	close(peer.polling)
	peer.polling = nil
}

// A question is how things stood when a poll began.
type question struct {
	asked     time.Time
	committed uint64
	due       uint64 // see dueIndex
}

// note takes the outcome of a poll.
func (p *Peer) note(q question, report Report, err error) {
	if err != nil {
		timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
		*p = Peer{Report: p.Report, Heard: p.Heard, TimedOut: timedOut}
		return
	}
	p.Report, p.Answers, p.TimedOut = report, true, false
	p.Heard = q.asked.Add(time.Since(q.asked) / 2)
	p.Lags = p.Applied < q.due
	p.CaughtUp = p.Member && !p.Removed && !p.Lags && (q.due > 0 || p.Applied+maxLag >= q.committed)
	if !p.CannotReachYou {
		p.UnreachedSince = time.Time{}
	} else if p.UnreachedSince.IsZero() {
		p.UnreachedSince = p.Heard
	}
}

// dueIndex returns the index that every node should have applied by now, or 0 if that is not known yet.
func (p *Poller) dueIndex() uint64 {
	all, committed := p.Raft.Members(), p.Raft.CommitIndex()
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, peer := range p.peers {
		if all.Has(id) && peer.Answers && !peer.Removed {
			committed = max(committed, peer.Applied) // this node may be the one that lags
		}
	}
	return p.frontier.advance(committed)
}

// A frontier remembers how far the cluster had come a while ago.
type frontier struct {
	due    uint64
	recent []mark // those that are not due yet, oldest first; two at most
}

// A mark is how far the cluster had come at one time.
type mark struct {
	committed uint64
	at        time.Time
}

// advance is told how far the cluster is now. It returns the latest index that it was told of at least LagLimit
// ago, however seldom polls come, as they do between distant nodes. In a node's first moments it returns 0.
func (f *frontier) advance(committed uint64) uint64 {
	for len(f.recent) > 0 && time.Since(f.recent[0].at) >= LagLimit {
		f.due, f.recent = f.recent[0].committed, f.recent[1:]
	}
	if len(f.recent) == 0 || time.Since(f.recent[len(f.recent)-1].at) >= LagLimit/2 {
		f.recent = append(f.recent, mark{committed, time.Now()})
	}
	return f.due
}
