package rest

import (
	"net/http"
	"net/url"
	"time"
)

// changeTimeout leaves a new node time to copy a large state.
const changeTimeout = 10 * time.Minute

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
