package statefulset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/ticketd/ticketd/cluster"
)

// Empty volumes look the same on the first day as after a disaster, when a new cluster
// would issue every ID again. Four things outside the volume tell the two apart:
//
//   - The marker, a ConfigMap that only one attempt can create. It is no part of the
//     Helm release, so it outlasts upgrades, rollbacks and an uninstall.
//   - The archive, for settings that are applied again after the namespace was lost too.
//   - The date of --found-on, which does the same for a cluster without an archive.
//   - The other pods, whose volumes may have outlasted all of that.

const markerNote = "A ticketd cluster was founded here. If this ConfigMap is deleted, pods with empty volumes may found another, which would issue the same IDs again."

// The time zones run from UTC+14 to UTC-12.
const firstZone, lastZone = 14 * time.Hour, -12 * time.Hour

// podPatience is how long the first pod waits for the others to start, before it fails and is restarted.
const podPatience = 10 * time.Minute

func (p *Pod) marker() string { return p.set + "-founded" }

// mark creates the marker if it is missing: because it was deleted, or the cluster was restored or moved here.
func (p *Pod) mark(ctx context.Context) error {
	exists, err := p.api.hasConfigMap(ctx, p.marker())
	if err == nil && !exists {
		_, err = p.api.createConfigMap(ctx, p.marker(), markerNote)
	}
	return err
}

// Found makes the first pod's empty data directory a new cluster, if there has never been one.
// Otherwise the node will wait for a cluster to join. After an error, the next start may try again.
func (p *Pod) Found(ctx context.Context, now time.Time) error {
	if p.ordinal != 0 {
		return nil
	}
	if files, err := os.ReadDir(p.config.DataDir); len(files) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The claim can be made only once, so first find out whether the volume can be written to.
	if err := os.MkdirAll(p.config.DataDir, 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	objection, err := p.claim(ctx, now)
	if err != nil {
		return fmt.Errorf("cannot tell whether to found a cluster: %w", err)
	}
	if objection != "" {
		p.config.Logger.Warn("this pod's volume is empty, and it founds no cluster, since " + objection + ". It joins the other pods; if their volumes are lost too, restore the cluster")
		return nil
	}
	_, clusterID, err := cluster.Init(p.config.DataDir, p.config.Name)
	if err != nil {
		return err
	}
	p.config.Logger.Info("founded a cluster", "cluster_id", clusterID)
	return nil
}

// claim takes the one right to found a cluster, or says why this pod cannot have it.
func (p *Pod) claim(ctx context.Context, now time.Time) (objection string, err error) {
	today := !now.Before(p.foundOn.Add(-firstZone)) && now.Before(p.foundOn.Add(24*time.Hour-lastZone))
	if !today && !p.anyDay {
		return "--found-on is not today", nil
	}
	if err := p.config.Archive.CheckFounding(); err != nil {
		return err.Error(), nil
	}
	if _, err := os.Lstat(p.asideDir()); !errors.Is(err, fs.ErrNotExist) {
		return p.asideDir() + " shows that there has been one", err
	}
	founded := "the ConfigMap " + p.marker() + " shows that there has been one"
	// This comes first so that an archive that is away does not keep the pod from joining.
	if exists, err := p.api.hasConfigMap(ctx, p.marker()); exists || err != nil {
		return founded, err
	}
	if used, err := p.config.Archive.HasCluster(ctx); used || err != nil {
		return "the archive has one", err
	}
	if member, err := p.findMember(ctx); member != "" || err != nil {
		return member + " is in one", err
	}
	if created, err := p.api.createConfigMap(ctx, p.marker(), markerNote); !created {
		return founded, err
	}
	return "", nil
}

// findMember returns a pod that is in a cluster, or "" once every other pod has said that it is in none.
func (p *Pod) findMember(ctx context.Context) (member string, err error) {
	replicas, err := p.api.replicas(ctx, p.set)
	if err != nil || replicas <= 1 {
		return "", err
	}
	p.config.Logger.Info("waiting for the other pods to start, since one of them may hold a cluster", "pods", replicas)
	ctx, cancel := context.WithTimeout(ctx, podPatience)
	defer cancel()
	missing := replicas - 1
	err = cluster.Survey(ctx, p.config, func(clusterIDs map[string]string) bool {
		missing = replicas - 1
		for name, clusterID := range clusterIDs {
			if clusterID != "" {
				member = name
			} else if ordinal := p.ordinalOf(name); ordinal > 0 && ordinal < replicas {
				missing--
			}
		}
		return member != "" || missing == 0
	})
	if err != nil {
		return "", fmt.Errorf("%d of the other pods have not answered: %w", missing, err)
	}
	return member, nil
}
