package restore

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
)

// Saved is a cluster's state as a backup or a stopped node holds it. The cluster may have gone on since.
type Saved struct {
	State        *fsm.State
	ClusterID    string
	Predecessors []string // the clusters that it replaced
	Node         string   // the name of the node that it comes from
	// SavedMS is when the backup was taken, or when the last entry in the node's log was written.
	SavedMS int64

	// These are zero for a backup.
	identity store.Identity
	inDoubt  *raft.Log // the last entry, until it is applied, if it may never have been committed
}

// An Origin says where a saved state comes from.
type Origin struct {
	ClusterID string `json:"cluster_id"`
	Node      string `json:"node"`
	Index     uint64 `json:"index"`
	Saved     string `json:"saved,omitempty"`
	Removed   bool   `json:"removed,omitempty"`    // the node was removed from its cluster
	Successor string `json:"successor,omitempty"`  // the cluster that is known to have replaced this one
	YieldedTo string `json:"yielded_to,omitempty"` // the cluster that was found running after this one was restored from it
	Drill     bool   `json:"drill,omitempty"`
	Fault     string `json:"fault,omitempty"` // why the node had stopped itself

	Age time.Duration `json:"-"`
}

// Origin says where the state comes from.
func (s *Saved) Origin(now time.Time) Origin {
	o := Origin{
		ClusterID: s.ClusterID, Node: s.Node, Index: s.State.Index(), Drill: ident.IsDrill(s.ClusterID),
		Removed:   s.identity.Removed || s.State.Expelled(s.identity.ID),
		Successor: s.identity.Successor, YieldedTo: s.identity.YieldedTo, Fault: s.identity.Fault.Kind,
	}
	if s.SavedMS != 0 {
		at := time.UnixMilli(s.SavedMS)
		o.Saved, o.Age = timeText(at), now.Sub(at)
	}
	return o
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// TokenNames lists the state's tokens.
func (s *Saved) TokenNames() []string {
	names := []string{}
	for _, token := range s.State.Tokens() {
		names = append(names, token.Name)
	}
	return names
}

// Rate returns how fast a generator was moving when the state was saved, and over what time that was measured.
func (s *Saved) Rate(u fsm.Usage) (perHour float64, over time.Duration) {
	over = max(time.UnixMilli(s.SavedMS).Sub(time.UnixMilli(u.Earlier.AtMS)), time.Second)
	return float64(u.Distance-min(u.Earlier.Distance, u.Distance)) / over.Hours(), over
}

// ReadDataDir loads a stopped node's snapshot and its whole log. It changes nothing.
func ReadDataDir(dataDir string) (*Saved, error) {
	saved, data, err := openDataDir(dataDir, nil)
	if err != nil {
		return nil, err
	}
	data.Close()
	return saved, saved.applyInDoubt()
}

// openDataDir applies all of a node's log that is known to be committed. The directory stays locked until the store is closed.
func openDataDir(dataDir string, on disk.Disk[raft.Log]) (*Saved, *store.Store, error) {
	state := fsm.New()
	data, err := store.Read(store.Config{Dir: dataDir, Disk: on, State: state})
	if err != nil {
		return nil, nil, err
	}
	identity := data.Identity()
	s := &Saved{
		State: state, ClusterID: identity.Cluster, Predecessors: identity.Predecessors, Node: ident.NameOf(identity.ID),
		identity: identity,
	}

	// A leader proposes a command only once all before it are committed (see writeLog), so only the last can be in doubt.
	err = data.Commands(func(entry *raft.Log) error {
		err := s.applyCommitted()
		s.inDoubt = entry
		return err
	})
	if err == nil && s.inDoubt != nil && s.inDoubt.Index <= identity.Committed {
		err = s.applyCommitted()
	}
	if err != nil {
		data.Close()
		return nil, nil, err
	}
	_, s.SavedMS = state.Usages(0)
	return s, data, nil
}

func (s *Saved) applyCommitted() (err error) {
	if s.inDoubt != nil {
		_, err = s.State.Apply(s.inDoubt.Index, s.inDoubt.Data)
	}
	s.inDoubt = nil
	return err
}

// applyInDoubt burns what the log's last entry grants. That entry may have been answered, and so must count.
func (s *Saved) applyInDoubt() (err error) {
	if s.inDoubt != nil {
		err = s.State.ApplyInDoubt(s.inDoubt.Index, s.inDoubt.Data)
		_, s.SavedMS = s.State.Usages(0)
	}
	s.inDoubt = nil
	return err
}
