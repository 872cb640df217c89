package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
)

// Commit carries a plan out: it takes the archive over, if there is one, and writes the data directory of the new
// cluster's first node. Cut off at any point, it leaves that directory's old contents or the new.
// If the archive has grown since the plan was made, it brings the plan up to date.
func Commit(ctx context.Context, r *Restoration) error {
	if err := r.checkObjections(); err != nil {
		return &Error{Cause: err, Advice: "Nothing was changed. --dry-run shows the whole result; --force goes ahead."}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// This must be known before a takeover, which stops the old cluster for good.
	if err := r.checkDataDir(); err != nil {
		return &Error{Cause: err, Advice: "Nothing was changed. Make the directory, and give it to the user that runs this command and the node."}
	}
	clusterID := ident.NewClusterID(rand.Reader)
	switch {
	case r.Drill:
		return r.found(ident.DrillPrefix + clusterID)
	case r.archive != nil:
		return r.takeOverAndFound(ctx, clusterID)
	case r.receipt != nil:
		return r.signAndFound(clusterID)
	}
	return r.found(clusterID)
}

func (r *Restoration) checkObjections() error {
	if len(r.Objections) == 0 || r.options.Force {
		return nil
	}
	return errors.New(strings.Join(r.Objections, "; and "))
}

func (r *Restoration) checkDataDir() error {
	if r.options.Disk != nil {
		return nil
	}
	return checkWritable(r.options.DataDir)
}

// checkWritable fails if a directory can be neither written to nor made.
func checkWritable(dir string) error {
	_, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return checkWritable(filepath.Dir(dir))
	}
	const writeAndSearch = 0o3
	if err := syscall.Access(dir, writeAndSearch); err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return nil
}

// signAndFound writes the receipt first, so that no crash leaves a cluster that it does not know of.
func (r *Restoration) signAndFound(clusterID string) error {
	signErr := r.receipt.sign(r, clusterID)
	if signErr != nil && !r.options.Force {
		return fmt.Errorf("leave a receipt beside the backup: %w", signErr)
	}
	err := r.found(clusterID)
	if err != nil && signErr == nil && store.CheckEmpty(r.storeConfig()) == nil {
		return errors.Join(err, r.receipt.takeBack())
	}
	return err
}

func (r *Restoration) takeOverAndFound(ctx context.Context, clusterID string) error {
	if err := r.archive.awaitSilence(ctx, r.Wait); err != nil {
		return err
	}
	// With the operator's skip, the new cluster starts beyond the horizons, and has none until it has reached the archive.
	changed, err := r.archive.takeOver(ctx, clusterID, r.options.Skips.HasUsual)
	if err != nil {
		return &Error{Cause: err, Advice: "No data directory was changed. Unless another restore is under way, run the command again."}
	}
	err = r.catchUp(ctx, changed)
	if err == nil {
		err = r.found(clusterID)
	}
	if err != nil {
		const advice = "The archive has been taken over, so the old cluster cannot go on. Mend this, and run the command again."
		return &Error{Cause: err, Advice: advice}
	}
	return nil
}

// catchUp adds what the old cluster may have done between the plan and the takeover.
func (r *Restoration) catchUp(ctx context.Context, archiveChanged bool) error {
	if archiveChanged {
		if err := r.work(ctx); err != nil {
			return err
		}
		return r.checkObjections()
	}
	// Leases leave no record, and are bounded by the time of the takeover alone.
	now := clock.Now()
	snowflakes := r.report(r.saved.State.SkipSnowflakes(r.archive.leasesEnd(now).UnixMilli()))
	r.Generators = slices.DeleteFunc(r.Generators, func(g Generator) bool { return g.Kind == fsm.Snowflakes })
	r.Generators, r.Clock = append(r.Generators, snowflakes...), timeText(now)
	return nil
}

// found writes the state as that of a new cluster with one new node.
func (r *Restoration) found(clusterID string) error {
	state := r.saved.State
	state.Upgrade()
	state.ResetArchive(r.archive.boundGeneration())
	view := state.View()

	// The log starts empty, above the state's own index. That index can then only rise, and since
	// there is no entry 1, a newcomer is sent the snapshot.
	index := view.Index() + 1
	id := ident.NewNodeID(rand.Reader, r.options.Name)
	// It keeps no peers, so that a trial restore never contacts the old cluster, which is still in service.
	identity := store.Identity{
		ID: id, Cluster: clusterID, Format: fsm.NewestFormat,
		Snapshot: store.Snapshot{Index: index, Term: 1, Members: []raft.Server{ident.Founder(id, "")}, MembersIndex: index},
	}
	if !r.Drill {
		// After a takeover the old cluster stops itself, so the new one has none to yield to.
		identity.Predecessors, identity.Probation = r.lineage(), r.archive == nil
	}
	var err error
	if r.survivor != nil {
		err = r.survivor.Replace(identity, view)
	} else {
		err = store.Create(r.storeConfig(), identity, view)
	}
	if err == nil {
		r.ID, r.ClusterID = id, clusterID
	}
	return err
}

// lineage returns the clusters that must not run beside the new one.
func (r *Restoration) lineage() []string {
	all := slices.Concat(r.saved.Predecessors, []string{r.saved.ClusterID, r.From.Successor})
	if r.archive != nil {
		all = append(all, r.archive.opened.Replaces...)
	}
	if r.receipt != nil {
		all = append(all, r.receipt.Clusters...)
	}
	var clusters []string
	for _, cluster := range all {
		if cluster != "" && !slices.Contains(clusters, cluster) {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
