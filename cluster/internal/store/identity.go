package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codec"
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

	// Committed is an index up to which the log is known to be committed. It is noted only while the cluster is idle.
	Committed uint64 `json:"committed,omitempty"`

	Boots     uint64          `json:"boots"`
	Peers     []gossip.Member `json:"peers,omitempty"` // where the other members were last seen
	Snapshot  Snapshot        `json:"snapshot,omitzero"`
	Removed   bool            `json:"removed,omitempty"`
	Successor string          `json:"successor,omitempty"` // the cluster that has replaced this one

	// Probation is set from a restore until the node has made sure that no predecessor
	// still runs. If one does, YieldedTo names it.
	Probation bool   `json:"probation,omitempty"`
	YieldedTo string `json:"yielded_to,omitempty"`

	// Unclean is set while the node runs, and stays set if it crashes.
	Unclean bool `json:"unclean,omitempty"`
	// Starts counts the starts after a clean stop that the archive has. OwesStart says that it lacks the last.
	Starts    uint64 `json:"starts,omitempty"`
	OwesStart bool   `json:"owes_start,omitempty"`
	// CaughtUpBoot is the last run that caught up with a leader and then stopped cleanly.
	CaughtUpBoot uint64 `json:"caught_up_boot,omitempty"`
	// UnclaimedBoots are the other members' last runs that began without the archive, by ID.
	UnclaimedBoots map[string]uint64 `json:"unclaimed_boots,omitempty"`
	// Witnessed are the other members' latest runs, by ID, as of this node's last clean stop.
	Witnessed map[string][]Run `json:"witnessed,omitempty"`

	// Grown is set once the cluster has had a second voter. For the other two, see members.Loner.
	Grown       bool     `json:"grown,omitempty"`
	Untried     bool     `json:"untried,omitempty"`
	Forerunners []string `json:"forerunners,omitempty"`

	// Archive is the URL of the last archive that the node has reached.
	Archive string `json:"archive,omitempty"`

	Fault Fault `json:"fault,omitzero"`
}

// A Run is one process of a node, from its start to its end.
type Run struct {
	Boot     uint64 `json:"boot"`
	Nonce    uint64 `json:"nonce"` // tells two runs with one boot apart
	RaftAddr string `json:"raft_addr,omitempty"`
	Applied  uint64 `json:"applied"` // the most that it has reported
}

// Is reports whether two are the same process.
func (r Run) Is(other Run) bool { return r.Boot == other.Boot && r.Nonce == other.Nonce }

// A Fault is why a node has found that its data cannot be trusted.
type Fault struct {
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// Identity returns the node's identity as it is stored. It never waits for the
// disk. Its slices must not be changed.
func (s *Store) Identity() Identity { return *s.stored.Load() }

// Update changes the identity, durably. Many callers may bring the same news at once,
// and only the first writes it, or on a slow disk they would queue without end.
func (s *Store) Update(change func(*Identity)) {
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	change(&s.identity)
	if !reflect.DeepEqual(s.identity, s.Identity()) {
		s.write(s.putIdentity)
		s.stored.Store(new(s.identity))
	}
}

func (s *Store) putIdentity() error {
	data, _ := json.Marshal(s.identity) // it holds nothing that can fail
	return s.bolt.Set(identityKey, s.ledger.stamp(identityRecord, data))
}

func (s *Store) parseIdentity(data []byte) error { return json.Unmarshal(data, &s.identity) }

// formatKey holds the data directory's format. Every release reads it first, and
// so can tell a later format from damage.
var formatKey = []byte("format")

func (s *Store) loadFormat() error {
	text, err := unseal(s.bolt.Get(formatKey))
	if err != nil {
		return fmt.Errorf("its format: %w", err)
	}
	format, err := strconv.Atoi(string(text))
	if err != nil || format < int(fsm.FirstFormat) || format > int(fsm.NewestFormat) {
		return fmt.Errorf("format %.20q is %w", text, fsm.ErrNewer)
	}
	s.identity.Format = fsm.Format(format)
	return nil
}

func (s *Store) putFormat() error {
	format := max(s.identity.Format, fsm.FirstFormat)
	return s.bolt.Set(formatKey, seal([]byte(strconv.Itoa(int(format)))))
}

// Format returns the directory's format.
func (s *Store) Format() fsm.Format { return s.stored.Load().Format }

// RaiseFormat makes the directory's format at least format, and reports whether it
// was lower. From then on, a release that does not know the format refuses the directory.
func (s *Store) RaiseFormat(format fsm.Format) (raised bool) {
	if format <= s.Format() {
		return false
	}
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	if format <= s.identity.Format {
		return false
	}
	s.identity.Format = format
	s.write(func() error {
		s.ledger.countUnstamped()
		if err := s.putIdentity(); err != nil {
			return err
		}
		return s.putFormat()
	})
	s.stored.Store(new(s.identity))
	return true
}

// BlameVersion is for an error from reading data whose checksum is right. That data
// is as its writer meant it, so the cause is not damage, and a wipe is no remedy.
func BlameVersion(err error) error {
	if errors.Is(err, codec.ErrMalformed) {
		return fmt.Errorf("it is whole but cannot be read, so it must be %w", fsm.ErrNewer)
	}
	return err
}
