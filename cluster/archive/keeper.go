// Package archive keeps a cluster's archive ahead of what its clients are told.
//
// Every node has a [Keeper], which checks that the node can reach the archive. While the
// node leads, a [Term] does the work: it writes records, raises horizons to match, holds
// replies back until the journal has their entries, and takes backups.
//
// The names and checksums of the objects are in cluster/internal/archive.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	objects "github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

const (
	// Beat is the time between two records when nothing needs one.
	Beat = 10 * time.Second
	// CallLimit bounds a step of a few small calls to the store.
	CallLimit = 4 * time.Second
	// maxListLimit bounds a listing for which records wait. One can be slow; see SurveyFrom.
	maxListLimit = 5 * time.Minute

	// A follower reads the archive after each readInterval, and again at once if it has failed to.
	readInterval = 2 * Beat
)

// A Host is the node, as its keeper sees it.
type Host interface {
	// Cluster returns the cluster's ID, and those of the clusters that it was restored from.
	Cluster() (id string, predecessors []string)
	// Members returns the members' IDs.
	Members() []string
	// Unclaimed returns the members' starts that the archive lacks, by ID.
	Unclaimed() map[string]peers.Start
	// Backup encodes the node's state as it is now.
	Backup(savedMS int64) (Backup, error)
	// Entry returns an entry of the log, or nil for one of Raft's own. It fails if the log no longer has it.
	Entry(index uint64) ([]byte, error)
	// ClockSkewMS returns how far the node's clock is ahead of the voters', or 0 if that is not known.
	ClockSkewMS() int64
	// AskVoters has each other voter call ReadProbe. It fails if one refuses, or too few answer to make a majority.
	AskVoters(ctx context.Context, probe string) error
	// HandOver gives the lead to a voter for which Try succeeds, and reports whether it has.
	HandOver(ctx context.Context) bool
}

// A Backup is encoded while it is read.
type Backup struct {
	io.ReadCloser
	Size  int64
	Index uint64 // of the last entry that it holds
}

// Config describes a Keeper.
type Config struct {
	Store       objectstore.Store // nil without --archive
	BackupEvery time.Duration
	Backups     int // how many to keep

	Host   Host
	State  *fsm.State
	Now    func() time.Time
	Random func() uint64
	Logs   *logs.Logs
}

// A Keeper is one node's part in keeping the archive. It is safe for concurrent use.
type Keeper struct {
	config  Config
	host    Host
	state   *fsm.State
	archive objects.Archive
	reached bool // when the node started

	term       atomic.Pointer[Term]   // nil unless the node leads
	unreadable atomic.Pointer[string] // why the node, as a follower, has last failed to read the archive
	lookedMS   atomic.Int64           // when the last finished look for a takeover began
	gaveWay    time.Time              // when the node last handed the lead over for the archive's sake
}

// New returns a node's keeper.
func New(config Config) *Keeper {
	return &Keeper{config: config, host: config.Host, state: config.State, archive: objects.Archive{Store: config.Store}}
}

// URL returns where the archive is, or "" if the node has none.
func (k *Keeper) URL() string {
	if k.config.Store == nil {
		return ""
	}
	return k.archive.String()
}

func (k *Keeper) nowMS() int64 { return k.config.Now().UnixMilli() }

func (k *Keeper) clusterID() string {
	id, _ := k.host.Cluster()
	return id
}

var errNoArchive = errors.New("it was started without --archive")

// absent returns why the node writes no archive, or nil.
func (k *Keeper) absent() error {
	switch {
	case k.config.Store == nil:
		return errNoArchive
	case ident.IsDrill(k.clusterID()):
		return errors.New("a drill writes no archive")
	}
	return nil
}

// unusable is absent, but it also looks at the cluster's format.
func (k *Keeper) unusable() error {
	err := k.absent()
	if err == nil && k.state.Format() == fsm.FirstFormat {
		return errors.New("the archive needs a later format than the cluster's; run `ticketd upgrade finish`")
	}
	return err
}

// CheckStore runs when the node starts, and refuses a store that can never be safe. One that is only
// out of reach must not keep a node from starting. So a missing directory is refused only if it
// is not the one that the node has reached before, at the URL known.
func (k *Keeper) CheckStore(ctx context.Context, dataDir, known string) (reached bool, err error) {
	if k.absent() != nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	if within, _ := objectstore.LiesIn(ctx, k.config.Store, dataDir); within {
		return false, fmt.Errorf("%s lies in the data directory, and would be lost or rolled back with it; use other storage", k.archive)
	}
	err = objectstore.Check(ctx, k.archive)
	if errors.Is(err, objectstore.ErrUnfit) { // a directory that was mounted in the middle of the test looks so too
		err = objectstore.Check(ctx, k.archive)
	}
	if errors.Is(err, objectstore.ErrUnfit) || errors.Is(err, objectstore.ErrNoDirectory) && known != k.URL() {
		return false, err
	}
	if err != nil {
		k.config.Logs.Warn("the archive is out of reach", "error", err)
	}
	k.reached = err == nil
	return k.reached, nil
}

// WasReached reports whether CheckStore has reached the archive.
func (k *Keeper) WasReached() bool { return k.reached }

// HasCluster reports whether a cluster has ever used an archive.
func HasCluster(ctx context.Context, store objectstore.Store) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	used, err := objects.Archive{Store: store}.Used(ctx)
	if err != nil {
		return false, fmt.Errorf("%s: %w", store, err)
	}
	return used, nil
}

// CheckEmpty returns why no cluster may be founded on the archive, or nil.
func (k *Keeper) CheckEmpty(ctx context.Context) error {
	if k.config.Store == nil {
		return nil
	}
	switch used, err := HasCluster(ctx, k.config.Store); {
	case err != nil:
		return fmt.Errorf("the archive must be seen to be empty: %w", err)
	case used:
		return fmt.Errorf("the archive %s has a cluster, whose IDs a new one would issue again. "+
			"If that is lost, run `ticketd archive restore` on one node", k.archive)
	}
	return nil
}

// Writes reports whether the node has an archive to write to.
func (k *Keeper) Writes() bool { return k.absent() == nil }

// ClaimStart stores a node's start after a clean stop, and returns the node's highest number.
func (k *Keeper) ClaimStart(ctx context.Context, s objects.Start) (won bool, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	return k.archive.ClaimStart(ctx, s)
}

// Trouble returns why the node cannot keep the archive, or could not if it led. It is nil if all is well.
func (k *Keeper) Trouble() *string {
	if t := k.term.Load(); t != nil {
		return t.trouble()
	}
	return k.unreadable.Load()
}

// Watch returns the cluster that has taken the archive over, once the state says so, or "" when ctx ends.
//
// Meanwhile it reads the archive from time to time, if the node follows. A missing mount or
// permission thus shows before the node is elected.
func (k *Keeper) Watch(ctx context.Context) (successor string) {
	var readAt time.Time
	for wait.Sleep(ctx, scanInterval) {
		state := k.state.Archive()
		switch {
		case state.Successor != "":
			return state.Successor
		case k.term.Load() != nil || state.Mode != fsm.ArchiveEnabled || state.Recorded == 0:
			k.unreadable.Store(nil)
		case k.unreadable.Load() != nil || time.Since(readAt) >= readInterval:
			readAt = time.Now()
			k.unreadable.Store(textOf(k.read(ctx)))
		}
	}
	return ""
}

// read fails unless the node reaches the cluster's own archive.
func (k *Keeper) read(ctx context.Context) error {
	if err := k.unusable(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	state := k.state.Archive()
	listing, owner, err := k.look(ctx, state)
	if err != nil {
		return err
	}
	return k.checkOwn(listing, owner, state)
}

// Try fails unless the node reaches the cluster's own archive, and can write to it.
func (k *Keeper) Try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	if err := k.read(ctx); err != nil {
		return err
	}
	return objectstore.Check(ctx, k.archive)
}

// writeProbe stores an object for the voters to read. It holds its own name.
func (k *Keeper) writeProbe(ctx context.Context, probe string) error {
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	if err := objectstore.Check(ctx, k.archive); err != nil {
		return err
	}
	return k.archive.Create(ctx, probe, strings.NewReader(probe), int64(len(probe)))
}

// ReadProbe fails unless the node can read an object that the leader has just written.
func (k *Keeper) ReadProbe(ctx context.Context, probe string) error {
	if err := k.absent(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, CallLimit/2) // so that a hung mount is refused before the leader gives up
	defer cancel()
	object, err := k.archive.Get(ctx, probe)
	if err != nil {
		return err
	}
	defer object.Close()
	_, err = io.CopyN(io.Discard, object, int64(len(probe)))
	return err
}

// look lists the archive from the state's last record on, and reads whose it is.
func (k *Keeper) look(ctx context.Context, state fsm.ArchiveState) (*objects.Listing, objects.Generation, error) {
	var owner objects.Generation
	listing, err := k.archive.SurveyFrom(ctx, state.Generation, state.Recorded)
	if err == nil && listing.Generation > 0 {
		owner, _, err = k.archive.Generation(ctx, listing.Generation)
	}
	if errors.Is(err, objects.ErrNoOwner) && listing.HasRecord(listing.Generation, state.Recorded) && k.state.HasMark(listing.LastMark()) {
		// The generation's files are lost, but no other cluster's record has that mark.
		id, predecessors := k.host.Cluster()
		owner, err = objects.Generation{Number: listing.Generation, Cluster: id, Replaces: predecessors, Unbounded: true}, nil
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", k.archive, err)
	}
	return listing, owner, err
}

func (k *Keeper) replacedBy(owner objects.Generation) bool {
	return slices.Contains(owner.Replaces, k.clusterID())
}

// checkOwn fails unless the archive is empty or this cluster's, and has all that the state says it has.
func (k *Keeper) checkOwn(listing *objects.Listing, owner objects.Generation, state fsm.ArchiveState) error {
	// Later records prove nothing, since a write can land below an unmounted directory. Only if the log
	// lacks the last of them may the state's own have been pruned: the node lags, or was rolled back.
	upToDate := state.Recorded > 0 && listing.Generation == state.Generation && k.state.HasMark(listing.LastMark())
	lacksRecorded := upToDate && !listing.HasRecord(state.Generation, state.Recorded)
	switch {
	case listing.Generation > 0 && owner.Cluster != k.clusterID():
		return fmt.Errorf("%s belongs to another cluster, %.40q. If that one is lost, go on from it with `ticketd archive restore`; "+
			"otherwise give this cluster an empty archive", k.archive, owner.Cluster)
	case listing.Generation < state.Generation || listing.LastMark().Number < state.Recorded || lacksRecorded:
		// Were records written to it, the archive that has the others would look valid and be out of date.
		return fmt.Errorf("%s %w", k.archive, objects.ErrLacksLast)
	}
	return nil
}

func textOf(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}
