package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// Archive describes the storage outside a cluster from which it can be restored with no guess.
type Archive struct {
	// State is "unused", "enabled" or "disabled"; or, while the cluster issues
	// nothing, "unchecked", "rolled_back" or "replaced".
	State      string    `json:"state"`
	Enabled    bool      `json:"enabled"`              // no generator passes its horizon
	URL        string    `json:"url,omitempty"`        // as the answering node was given it
	Generation uint64    `json:"generation,omitempty"` // 1 for the archive's first cluster; each restore adds 1
	LastRecord time.Time `json:"last_record,omitzero"`
	LastBackup time.Time `json:"last_backup,omitzero"`
	Problems   []string  `json:"problems"`
	Nearest    []Horizon `json:"nearest"` // the ten generators that would meet their horizons first

	// Waiting names the first 100 partitioned sequences whose grants wait for the archive, or will from format 3 on.
	Waiting      []string `json:"waiting"`
	WaitingCount int      `json:"waiting_count"`
}

// A Horizon says how much a generator can issue while the archive is away.
type Horizon struct {
	Kind string `json:"kind"` // sequences or codespaces
	Name string `json:"name"`
	Left uint64 `json:"left,string"`
	// Seconds is how long that lasts at its recent demand. It is nil if there is no demand.
	Seconds *float64 `json:"seconds,omitempty"`
}

// Archive describes the cluster's archive. It needs a leader.
func (c *Client) Archive(ctx context.Context) (Archive, error) {
	return call[Archive](ctx, c, get("archive"))
}

// EnableArchive undoes [Client.DisableArchive], and returns once the archive knows how far
// every generator has come. It fails with [ErrConflict] if the leader cannot write it.
func (c *Client) EnableArchive(ctx context.Context) (Archive, error) {
	return call[Archive](ctx, c, switchArchive(http.MethodPut))
}

// DisableArchive records in the archive that it can no longer be trusted, and lifts the
// horizons. If that record cannot be written it fails with [ErrConflict], unless it is
// forced. A restore from that archive would then issue IDs again.
func (c *Client) DisableArchive(ctx context.Context, force bool) (Archive, error) {
	req := switchArchive(http.MethodDelete)
	if force {
		req.Query = url.Values{"force": {"true"}}
	}
	return call[Archive](ctx, c, req)
}

func switchArchive(method string) httpclient.Request {
	// The leader waits for the archive, which may take longer than the client's timeout.
	return httpclient.Request{Method: method, Path: httpclient.Path("archive"), Repeatable: true, Timeout: membershipTimeout}
}

type unarchivedKey struct{}

// OnUnarchived returns a context under which a call that revokes, freezes or retires something calls notify
// if that has taken effect while the archive was away. Until the archive is back, a restore would undo it.
func OnUnarchived(ctx context.Context, notify func()) context.Context {
	return context.WithValue(ctx, unarchivedKey{}, notify)
}

func noteUnarchived(ctx context.Context, reply *httpclient.Reply) {
	if notify, _ := ctx.Value(unarchivedKey{}).(func()); notify != nil && reply.Header.Get("Ticketd-Archived") == "false" {
		notify()
	}
}
