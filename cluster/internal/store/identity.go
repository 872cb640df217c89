package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/fsm"
)

// format is the version of the data directory's layout.
const format = 1

var (
	identityKey = []byte("identity")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// Identity is who a node is. It lives in the file that holds the log, so it
// cannot outlive the log: a wiped node is a new node.
type Identity struct {
	Format       int      `json:"format"`
	ID           string   `json:"id"`
	Cluster      string   `json:"cluster,omitempty"`
	Predecessors []string `json:"predecessors,omitempty"`
	// Founders is the first configuration, on the node that founded the cluster.
	// It is stored with Cluster, so a crash cannot leave a cluster with no members.
	Founders []raft.Server `json:"founders,omitempty"`

	Boots     uint64          `json:"boots"`
	Peers     []gossip.Member `json:"peers,omitempty"` // where the other members were last seen
	Snapshot  uint64          `json:"snapshot"`        // the index of the newest snapshot, so that its loss shows
	Removed   bool            `json:"removed,omitempty"`
	Successor string          `json:"successor,omitempty"` // the cluster that has replaced this one
}

func (i Identity) encode() []byte {
	data, _ := json.Marshal(i) // it holds nothing that can fail
	return seal(data)
}

// Identity returns the node's identity. Its slices must not be changed.
func (s *Store) Identity() Identity {
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	return s.identity
}

// Update changes the identity, durably.
func (s *Store) Update(change func(*Identity)) {
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	change(&s.identity)
	s.write(func() error { return s.bolt.Set(identityKey, s.identity.encode()) })
}

func (s *Store) loadIdentity() error {
	data, err := s.getSealed(identityKey)
	if err != nil {
		return damaged(s.boltPath(), fmt.Errorf("the node's identity: %w", err))
	}
	var version struct{ Format int }
	if json.Unmarshal(data, &version) == nil && version.Format > format {
		return fmt.Errorf("the data directory %s has format %d and is %w", s.config.Dir, version.Format, fsm.ErrNewer)
	}
	if err := json.Unmarshal(data, &s.identity); err != nil {
		return damaged(s.boltPath(), err)
	}
	return nil
}

// seal adds a checksum, since Bolt has none for the values that it holds.
func seal(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

var errChecksum = errors.New("wrong checksum")

func (s *Store) getSealed(key []byte) ([]byte, error) {
	sealed, err := s.bolt.Get(key)
	if err != nil {
		return nil, err
	}
	end := len(sealed) - 4
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != crc32.Checksum(sealed[:end], castagnoli) {
		return nil, errChecksum
	}
	return sealed[:end], nil
}
