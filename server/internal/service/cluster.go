package service

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/server/internal/access"
)

// readyTimeout is short because whoever asks will ask again.
const readyTimeout = 900 * time.Millisecond

// Members is the cluster as a set of nodes. See cluster.Node.
type Members interface {
	Status() cluster.Status
	Overview(context.Context) cluster.Overview
	Add(ctx context.Context, gossipAddr string) (cluster.Overview, error)
	Remove(ctx context.Context, nameOrID string, force bool) (cluster.Overview, error)
	Transfer(ctx context.Context, nameOrID string) (cluster.Overview, error)
	FinishUpgrade(context.Context) (cluster.Overview, error)
	Archive(context.Context) (cluster.ArchiveStatus, error)
	EnableArchive(context.Context) (cluster.ArchiveStatus, error)
	DisableArchive(ctx context.Context, force bool) (cluster.ArchiveStatus, error)
}

// Ready returns an error unless this node can get a block granted. It needs no token.
// Probes that overlap share one check, so they need no slot however many they are.
func (s *Service) Ready(ctx context.Context) error {
	_, err, _ := s.probing.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		defer cancel()
		return nil, cmp.Or(s.config.Log.Serving(), s.config.Log.Ready(ctx))
	})
	return err
}

// Follows returns the Raft term if another node leads.
func (s *Service) Follows() (term uint64, ok bool) { return s.config.Log.Follows() }

// A StatusQuery asks about the node that answers.
type StatusQuery struct {
	Digest bool `json:"digest"` // Also hash the whole state, which takes time.
}

// Status is what a node knows about itself.
type Status struct {
	cluster.Status
	StateDigest string  `json:"state_digest,omitempty"` // Nodes with the same `digest_index` must have the same digest.
	DigestIndex *uint64 `json:"digest_index,omitempty"`
}

// Status describes this node. It needs no leader.
func (m Monitor) Status(_ context.Context, query StatusQuery) (Status, error) {
	status := Status{Status: m.s.config.Members.Status()}
	if !query.Digest {
		return status, nil
	}
	sum, index, err := m.s.digests.of(m.s.config.Log.State())
	status.StateDigest, status.DigestIndex = hex.EncodeToString(sum[:]), &index
	return status, err
}

// Nodes describes every node. It needs no leader.
func (m Monitor) Nodes(ctx context.Context) (cluster.Overview, error) {
	overview := m.s.config.Members.Overview(ctx)
	if m.Prefix() != "" { // a warning may name the archive's location, or another tenant's generator
		overview.Warnings = []string{}
	}
	return overview, nil
}

// A NewNode names a node that is waiting to be added.
type NewNode struct {
	GossipAddr string `json:"gossip_addr" required:"true"` // As `HOST:PORT`.
}

// AddNode returns once the node has caught up.
func (o Operator) AddNode(ctx context.Context, req NewNode) (cluster.Overview, error) {
	return o.s.config.Members.Add(ctx, req.GossipAddr)
}

// A Removal names a node to remove.
type Removal struct {
	Node  string `path:"node"`  // Its name or its ID.
	Force bool   `json:"force"` // Even if the live voters would then be no majority.
}

// RemoveNode removes a node, dead or alive.
func (o Operator) RemoveNode(ctx context.Context, req Removal) (cluster.Overview, error) {
	return o.s.config.Members.Remove(ctx, req.Node, req.Force)
}

// A Transfer names the next leader.
type Transfer struct {
	To string `json:"to"` // A voter's name. Left out, any other voter.
}

// TransferLeader hands the leadership over.
func (o Operator) TransferLeader(ctx context.Context, req Transfer) (cluster.Overview, error) {
	return o.s.config.Members.Transfer(ctx, req.To)
}

// FinishUpgrade moves the cluster to the newest format.
func (o Operator) FinishUpgrade(ctx context.Context) (cluster.Overview, error) {
	return o.s.config.Members.FinishUpgrade(ctx)
}

// Archive describes the archive.
func (o Overseer) Archive(ctx context.Context) (cluster.ArchiveStatus, error) {
	return o.s.config.Members.Archive(ctx)
}

// EnableArchive returns once the archive knows every generator.
func (o Operator) EnableArchive(ctx context.Context) (cluster.ArchiveStatus, error) {
	return o.s.config.Members.EnableArchive(ctx)
}

// A Disabling asks to stop using the archive.
type Disabling struct {
	Force bool `json:"force"` // Even if the archive cannot be told. A restore from it would then issue IDs again.
}

// DisableArchive tells the archive, and then lifts the horizons.
func (o Operator) DisableArchive(ctx context.Context, req Disabling) (cluster.ArchiveStatus, error) {
	return o.s.config.Members.DisableArchive(ctx, req.Force)
}

// Backup gives send a backup of all that was committed before the call.
func (saver Saver) Backup(ctx context.Context, send func(backup io.Reader, size int64)) error {
	slot, err := saver.Admit(ctx, access.Backups, "")
	if err != nil {
		return err
	}
	defer slot.Release()
	if _, err := saver.s.currentState(ctx); err != nil {
		return err
	}
	backup, size, err := saver.s.config.Log.Backup(ctx)
	if err != nil {
		return err
	}
	if closer, ok := backup.(io.Closer); ok {
		defer closer.Close()
	}
	send(backup, size)
	return nil
}
