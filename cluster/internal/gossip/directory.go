package gossip

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/ticketd/ticketd/cluster/internal/wait"
)

const maxMembers = 256

// directory is the newest word on each node. memberlist fills it through
// callbacks, in which memberlist itself must not be called.
type directory struct {
	selfID  string
	changed chan struct{}
	copies  chan Member

	mu      sync.Mutex
	self    Member
	entries map[string]entry // by ID

	refusals  uint64              // how often a node of another cluster has been kept out
	strangers map[string]stranger // the last such node at each gossip address
}

type stranger struct {
	Member
	refusal uint64 // the count of refusals, with its last
}

type entry struct {
	Member
	present bool
}

func newDirectory(config Config) *directory {
	d := &directory{selfID: config.Self.ID, self: config.Self, entries: map[string]entry{}}
	d.changed, d.copies = make(chan struct{}, 1), make(chan Member, 1)
	for _, m := range config.Known {
		d.entries[m.ID] = entry{Member: m}
	}
	return d
}

// Find returns the last that was heard of a node, present or not.
func (d *directory) Find(id string) (Member, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, ok := d.entries[id]
	return e.Member, ok
}

// Present returns the nodes that gossip takes to be running, this one included, by ID.
func (d *directory) Present() []Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	var members []Member
	for _, e := range d.entries {
		if e.present && !d.foreign(e.Member) {
			members = append(members, e.Member)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// Changed is signalled when a member has come, gone or changed.
func (d *directory) Changed() <-chan struct{} { return d.changed }

// Copies yields a process that has this node's ID, and is neither this one nor an earlier one.
func (d *directory) Copies() <-chan Member { return d.copies }

// Prune forgets the absent nodes that are not to be kept.
func (d *directory) Prune(keep func(id string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.entries, func(id string, e entry) bool { return !e.present && !keep(id) })
}

func (d *directory) foreign(m Member) bool {
	return m.Cluster != "" && d.self.Cluster != "" && m.Cluster != d.self.Cluster
}

// NotifyAlive keeps other clusters' nodes out, so that two clusters never mingle.
func (d *directory) NotifyAlive(node *memberlist.Node) error {
	m, err := parseMember(node)
	d.mu.Lock()
	defer d.mu.Unlock()
	old, known := d.entries[m.ID]
	switch {
	case err != nil || m.ID == "":
		return errors.New("it is not a ticketd node")
	case d.foreign(m):
		if known && old.Cluster == "" { // no update follows a refusal
			old.Cluster = m.Cluster
			d.entries[m.ID] = old
		}
		d.noteStranger(m)
		return fmt.Errorf("it is in another cluster, %q", m.Cluster)
	case m.ID == d.selfID && (m.Boot > d.self.Boot || m.Boot == d.self.Boot && m.RaftAddr != d.self.RaftAddr):
		select {
		case d.copies <- m:
		default:
		}
	case !known && len(d.entries) >= maxMembers:
		return fmt.Errorf("there are %d nodes already", maxMembers)
	}
	return nil
}

func (d *directory) noteStranger(m Member) {
	if d.strangers == nil || len(d.strangers) >= maxMembers {
		d.strangers = map[string]stranger{}
	}
	d.refusals++
	d.strangers[m.GossipAddr] = stranger{m, d.refusals}
}

func (d *directory) refusalCount() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.refusals
}

// strangersAt returns the node of another cluster that has just answered at an address, if one has.
// A node may answer at an address that it does not advertise. If nobody advertises this one,
// it returns all the strangers that have been heard of since the call began.
func (d *directory) strangersAt(addr string, began uint64) []Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.strangers[addr]; s.refusal > began {
		return []Member{s.Member}
	}
	for _, e := range d.entries {
		if e.present && e.GossipAddr == addr {
			return nil
		}
	}
	var heard []Member
	for _, other := range slices.Sorted(maps.Keys(d.strangers)) {
		if s := d.strangers[other]; s.refusal > began {
			heard = append(heard, s.Member)
		}
	}
	return heard
}

// events records the news of one memberlist, until this node moves on to the next.
// One that was shut down still ends its joins, and its timers still declare nodes dead.
type events struct {
	*directory
	moves uint64 // this node's, when that memberlist started
}

func (e events) NotifyJoin(node *memberlist.Node)   { e.record(node, true) }
func (e events) NotifyUpdate(node *memberlist.Node) { e.record(node, true) }
func (e events) NotifyLeave(node *memberlist.Node)  { e.record(node, false) }

func (e events) record(node *memberlist.Node, present bool) {
	m, err := parseMember(node)
	if err != nil {
		return
	}
	e.mu.Lock()
	old := e.entries[m.ID]
	if e.moves == e.self.Moves && (m.Boot > old.Boot || m.Boot == old.Boot && m.Moves >= old.Moves) {
		e.entries[m.ID] = entry{Member: m, present: present}
	}
	e.mu.Unlock()
	wait.Signal(e.changed)
}

func (d *directory) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	meta, _ := json.Marshal(d.self) // strings and a number cannot fail
	return meta
}

// The rest of memberlist.Delegate: ticketd sends no messages by gossip.

func (*directory) NotifyMsg([]byte)                {}
func (*directory) GetBroadcasts(int, int) [][]byte { return nil }
func (*directory) LocalState(bool) []byte          { return nil }
func (*directory) MergeRemoteState([]byte, bool)   {}
