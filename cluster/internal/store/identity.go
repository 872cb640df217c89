package store

import (
	"encoding/json"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/fsm"
)

var identityKey = []byte("identity")

// Identity is who a node is. It lives in the file that holds the log, so it
// cannot outlive the log: a wiped node is a new node.
type Identity struct {
	ID           string   `json:"id"`
	Cluster      string   `json:"cluster,omitempty"`
	Predecessors []string `json:"predecessors,omitempty"`
	// Founders is the first configuration, on the node that founded the cluster.
	// It is stored with Cluster, so a crash cannot leave a cluster with no members.
	Founders []raft.Server `json:"founders,omitempty"`

	// Format is the cluster's, as far as this node knows. It is stored under a key
	// of its own; see RaiseFormat.
	Format fsm.Format `json:"-"`
	// Namesakes are the last few nodes of the same name that ran while this one did.
	Namesakes []string `json:"namesakes,omitempty"`

	Boots     uint64          `json:"boots"`
	Peers     []gossip.Member `json:"peers,omitempty"` // where the other members were last seen
	Snapshot  Snapshot        `json:"snapshot,omitzero"`
	Removed   bool            `json:"removed,omitempty"`
	Successor string          `json:"successor,omitempty"` // the cluster that has replaced this one
}

// Identity returns the node's identity as it is stored. It never waits for the
// disk. Its slices must not be changed.
func (s *Store) Identity() Identity { return *s.stored.Load() }

// Update changes the identity, durably.
func (s *Store) Update(change func(*Identity)) {
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	change(&s.identity)
	s.write(s.putIdentity)
	s.stored.Store(new(s.identity))
}

func (s *Store) putIdentity() error {
	data, _ := json.Marshal(s.identity) // it holds nothing that can fail
	return s.bolt.Set(identityKey, s.ledger.stamp(identityRecord, data))
}

func (s *Store) parseIdentity(data []byte) error { return json.Unmarshal(data, &s.identity) }
