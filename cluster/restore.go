package cluster

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
)

// Saved is a cluster's state as a backup or a stopped node holds it. The cluster
// may have gone on since, so move State past that with SkipAll before Found.
type Saved struct {
	State     *fsm.State
	ClusterID string
	Node      string // the name of the node that it comes from
	// SavedMS is when the backup was taken, or when the last entry in the node's log was written.
	SavedMS int64

	Removed   bool   // the node was removed from its cluster
	Successor string // the cluster that is known to have replaced this one
	YieldedTo string // the cluster that was found running after this one was restored from it
	Fault     Fault  // why the node had stopped itself, if it had

	// The caller may set these for Found.
	Drill          bool // make a cluster that stops no other, and says that it is a drill
	EvenIfReplaced bool // go on despite a Successor

	predecessors []string
	store        *store.Store        // nil for a backup
	disk         disk.Disk[raft.Log] // nil for the operating system's
	generation   archive.Generation  // of the archive that the new cluster has taken over, if it has
}

// ReadDataDir loads a stopped node's snapshot and its whole log, and keeps the
// directory locked until Close. It changes nothing.
func ReadDataDir(dataDir string) (*Saved, error) { return Config{DataDir: dataDir}.ReadDataDir() }

// ReadDataDir is the function of that name, on the configuration's Disk.
func (c Config) ReadDataDir() (*Saved, error) {
	state := fsm.New()
	data, err := store.Read(store.Config{Dir: c.DataDir, Disk: c.Disk, State: state})
	if err != nil {
		return nil, err
	}
	if err := replay(data, state); err != nil {
		data.Close()
		return nil, err
	}
	identity := data.Identity()
	_, loggedMS := state.Usages(0)
	return &Saved{
		State: state, ClusterID: identity.Cluster, Node: nameOf(identity.ID), SavedMS: loggedMS,
		Removed: identity.Removed || state.Expelled(identity.ID), Successor: identity.Successor, YieldedTo: identity.YieldedTo, Fault: Fault(identity.Fault.Kind),
		predecessors: identity.Predecessors, store: data,
	}, nil
}

// replay applies the log. Raft does not store how much of it was committed, but
// a leader proposes a command only once all before it are (see writeLog), so
// only the last is in doubt. That one may have been answered, and must count.
func replay(data *store.Store, state *fsm.State) error {
	var last *raft.Log
	err := data.Commands(func(entry *raft.Log) (err error) {
		if last != nil {
			_, err = state.Apply(last.Index, last.Data)
		}
		last = entry
		return err
	})
	if err != nil || last == nil {
		return err
	}
	return state.ApplyInDoubt(last.Index, last.Data)
}

// Close releases the data directory, if that is the source.
func (s *Saved) Close() {
	if s.store != nil {
		s.store.Close()
	}
}

// CheckFound returns the reason for which Found would refuse.
func (s *Saved) CheckFound(dataDir, name string) error {
	switch {
	case s.Successor != "" && !s.EvenIfReplaced:
		// While that one runs no skip is enough: both would go on from about the same place.
		return fmt.Errorf("the cluster of %s was replaced by the cluster %.40q, which has been issuing from the same generators; "+
			"recover a node of that cluster or restore its backup", dataDir, s.Successor)
	case s.store != nil && s.State.Index() == 0:
		return fmt.Errorf("%s holds nothing to recover: its node never received any state; use another node, or a backup", dataDir)
	case s.store == nil:
		if err := store.CheckEmpty(store.Config{Dir: dataDir, Disk: s.disk}); err != nil {
			return err
		}
	}
	return checkName(name)
}

// Found makes the state that of a new cluster with one new node: from a backup
// in an empty directory, and from a data directory in its place. Cut off at any
// point, it leaves the directory's old contents or the new.
func (s *Saved) Found(dataDir, name string) (nodeID, clusterID string, err error) {
	if err := s.CheckFound(dataDir, name); err != nil {
		return "", "", err
	}
	// The log starts empty, above the state's own index. That index can then
	// only rise, and since there is no entry 1, a newcomer is sent the snapshot.
	s.State.Upgrade()
	if s.generation.Unbounded {
		s.State.ResetArchive(0)
	} else {
		s.State.ResetArchive(s.generation.Number)
	}
	state := s.State.View()
	index := state.Index()
	id := newID(rand.Reader, name)
	// It keeps no peers, so that a trial restore never contacts the old cluster, which is still in service.
	identity := store.Identity{
		ID: id, Cluster: cmp.Or(s.generation.Cluster, newClusterID(rand.Reader)), Format: fsm.NewestFormat,
		Snapshot: store.Snapshot{Index: index + 1, Term: 1, Members: []raft.Server{founder(id, "")}, MembersIndex: index + 1},
	}
	if s.Drill {
		identity.Cluster = drillPrefix + identity.Cluster
	} else {
		// After a takeover the old cluster stops itself, so the new one has none to yield to.
		identity.Predecessors, identity.Probation = s.lineage(), s.generation.Number == 0
	}
	if s.store != nil {
		err = s.store.Replace(identity, state)
	} else {
		err = store.Create(store.Config{Dir: dataDir, Disk: s.disk}, identity, state)
	}
	return identity.ID, identity.Cluster, err
}

// lineage returns the clusters that must not run beside one that is founded from this state.
func (s *Saved) lineage() []string {
	var clusters []string
	for _, cluster := range slices.Concat(s.predecessors, []string{s.ClusterID, s.Successor}, s.generation.Replaces) {
		if cluster != "" && !slices.Contains(clusters, cluster) {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
