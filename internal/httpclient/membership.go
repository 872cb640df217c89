package httpclient

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// changeTimeout leaves a new node time to copy a large state.
const changeTimeout = 10 * time.Minute

// Nodes gets the list of nodes. A node that was removed, or has yet to join,
// lists no voters, so its answer stands only if no member gives one.
func Nodes(ctx context.Context, c *Caller) (*Reply, error) {
	req := Request{Method: http.MethodGet, Path: Path("nodes")}
	reply, err := c.Do(ctx, req)
	for range len(c.nodes) - 1 {
		var list struct{ Voters int }
		if err != nil || reply.Decode(&list) != nil || list.Voters > 0 {
			break
		}
		reply, err = c.newCall(req).run(ctx, reply.node+1)
	}
	return reply, err
}

// AddNode is the request that adds a node. Adding a member again changes nothing.
func AddNode(gossipAddr string) Request {
	body := map[string]string{"gossip_addr": gossipAddr}
	return Request{Method: http.MethodPost, Path: Path("nodes"), Body: body, Repeatable: true, Timeout: changeTimeout}
}

// RemoveNode is the request that removes a node. It is not repeatable: a repeat
// would report a success as "not found", or remove a newer node of the same name.
func RemoveNode(nameOrID string, force bool) Request {
	req := Request{Method: http.MethodDelete, Path: Path("nodes", nameOrID), Timeout: changeTimeout}
	if force {
		req.Query = url.Values{"force": {"true"}}
	}
	return req
}

// TransferLeader is the request that moves the leadership. With no node named it
// is not repeatable, since a repeat could move it back.
func TransferLeader(to string) Request {
	req := Request{Method: http.MethodPost, Path: Path("leader", "transfer"), Timeout: changeTimeout}
	if to != "" {
		req.Body, req.Repeatable = map[string]string{"to": to}, true
	}
	return req
}

// FinishUpgrade is the request that moves the cluster to the newest format.
func FinishUpgrade() Request {
	return Request{Method: http.MethodPost, Path: Path("upgrade", "finish"), Repeatable: true, Timeout: changeTimeout}
}
