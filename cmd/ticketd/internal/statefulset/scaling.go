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
	// askLimit is how long a stopping pod tries to learn whether it is surplus.
	askLimit  = 10 * time.Second
	warnEvery = time.Minute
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
		if !marked && status.ClusterID != "" || status.Role == cluster.RoleLeader {
			markErr = p.mark(ctx)
			marked = markErr == nil
		}
		err := p.follow(ctx, node, status.Role)
		if errors.Is(err, ErrRejoin) {
			return err
		}
		err = errors.Join(markErr, err)
		if err != nil && ctx.Err() == nil && time.Since(warned) > warnEvery {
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
	replicas, err := p.awaitReplicas(ctx)
	if err != nil {
		p.config.Logger.Warn("cannot tell whether this pod is gone for good, so it stays a member", "error", err)
		return
	}
	for isSurplus(p.ordinal, replicas) && isMember(node.Status().Role) {
		if ctx.Err() != nil {
			p.config.Logger.Warn("this pod could not leave the cluster; the next leader will remove it", "error", err)
			return
		}
		err = p.trim(ctx, node, replicas)
		time.Sleep(leaveInterval)
		// The scaling may have been taken back. A failure or a pause does not do that.
		if latest, err := p.api.replicas(ctx, p.set); err == nil && latest > 0 {
			replicas = latest
		}
	}
}

// awaitReplicas outlasts a short failure of the API server, which all stopping pods would meet together.
func (p *Pod) awaitReplicas(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	for {
		replicas, err := p.api.replicas(ctx, p.set)
		if errors.Is(err, errNotFound) { // an uninstall, which is a pause too
			return 0, nil
		}
		if err == nil || ctx.Err() != nil {
			return replicas, err
		}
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
	if err := os.RemoveAll(p.asideDir()); err != nil {
		return err
	}
	return os.Rename(filepath.Clean(p.config.DataDir), p.asideDir())
}

func (p *Pod) asideDir() string { return filepath.Clean(p.config.DataDir) + ".removed" }
