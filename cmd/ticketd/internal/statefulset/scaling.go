package statefulset

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ticketd/ticketd/cluster"
)

const (
	tendInterval  = 2 * time.Second
	leaveInterval = 250 * time.Millisecond
	// leaveLimit is a part of the chart's terminationGracePeriodSeconds.
	leaveLimit = 30 * time.Second
	warnEvery  = time.Minute
)

// ErrRejoin ends Tend when the node was removed, but its pod is wanted, as after scaling down and up.
var ErrRejoin = errors.New("this node was removed from its cluster, but its pod is wanted; it joins as a new node when it is started again")

// A Node is the part of cluster.Node that a pod works with.
type Node interface {
	Status() cluster.Status
	LastOverview() cluster.Overview
	Remove(ctx context.Context, id string, force bool) (cluster.Overview, error)
}

// Tend runs beside the node until ctx ends, and then takes it out of the cluster if its pod
// is gone for good. Stop the node only afterwards. After ErrRejoin, also call SetAside.
func (p *Pod) Tend(ctx context.Context, node Node) error {
	var marked bool
	var warned time.Time
	for {
		var markErr error
		status := node.Status()
		if !marked && status.ClusterID != "" { // a cluster that was restored, or moved here, has no marker yet
			_, markErr = p.api.createConfigMap(ctx, p.marker(), markerNote)
			marked = markErr == nil
		}
		err := p.follow(ctx, node, status.Role)
		if errors.Is(err, ErrRejoin) {
			return err
		}
		if err = errors.Join(markErr, err); err != nil && ctx.Err() == nil && time.Since(warned) > warnEvery {
			p.config.Logger.Warn("cannot keep the cluster in step with its StatefulSet", "error", err)
			warned = time.Now()
		}
		select {
		case <-time.After(tendInterval):
		case <-ctx.Done():
			p.leave(context.WithoutCancel(ctx), node)
			return nil
		}
	}
}

// follow does what the size of the StatefulSet asks of a node in a role.
func (p *Pod) follow(ctx context.Context, node Node, role cluster.Role) error {
	if role != cluster.RoleLeader && role != cluster.RoleRemoved {
		return nil
	}
	replicas, err := p.api.replicas(ctx, p.set)
	switch {
	case err != nil:
		return err
	case role == cluster.RoleLeader: // for the pods that could not leave by themselves
		return p.trim(ctx, node, replicas)
	case p.ordinal < replicas:
		return ErrRejoin
	}
	return nil
}

// leave keeps a surplus pod running until it is no member. Kubernetes stops all of
// them at once, and they may be the majority that their removal needs.
func (p *Pod) leave(ctx context.Context, node Node) {
	ctx, cancel := context.WithTimeout(ctx, leaveLimit)
	defer cancel()
	replicas, err := p.api.replicas(ctx, p.set)
	if err != nil || !isSurplus(p.ordinal, replicas) {
		return
	}
	for isMember(node.Status().Role) {
		if ctx.Err() != nil {
			p.config.Logger.Warn("this pod could not leave the cluster; the next leader will remove it", "error", err)
			return
		}
		err = p.trim(ctx, node, replicas)
		time.Sleep(leaveInterval)
	}
}

// trim removes the members whose pods are surplus. The cluster refuses a removal that
// would cost it its majority, which may become possible once others are done.
func (p *Pod) trim(ctx context.Context, node Node, replicas int) (err error) {
	for _, n := range node.LastOverview().Nodes {
		if isMember(n.Role) && isSurplus(p.ordinalOf(n.Name), replicas) {
			_, failure := node.Remove(ctx, n.ID, false)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// isSurplus takes no replicas at all for a pause, after which the same members return.
func isSurplus(ordinal, replicas int) bool { return replicas > 0 && ordinal >= replicas }

func isMember(role cluster.Role) bool {
	return role == cluster.RoleLeader || role == cluster.RoleVoter || role == cluster.RoleNonvoter
}

// SetAside moves a stopped node's data directory to DIR.removed, in place of an earlier one.
func (p *Pod) SetAside() error {
	dir := filepath.Clean(p.config.DataDir)
	if err := os.RemoveAll(dir + ".removed"); err != nil {
		return err
	}
	return os.Rename(dir, dir+".removed")
}
