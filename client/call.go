package client

import (
	"context"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// These replace the client's timeout for calls that are slow by nature.
const (
	membershipTimeout = 10 * time.Minute // leaves a new node time to copy a large state
	planTimeout       = 2 * time.Minute  // allows for the largest file of definitions
	transferTimeout   = time.Hour        // allows for the largest import or backup over a slow link
)

type observerKey struct{}

// ObserveReplies returns a context under which each call shows observe the HTTP
// status and the JSON of its successful reply, or of each page, before it
// returns. The JSON is the node's own, with any fields that this package does not
// know. The status tells a generator that was created, 201, from one that existed.
func ObserveReplies(ctx context.Context, observe func(status int, body []byte)) context.Context {
	return context.WithValue(ctx, observerKey{}, observe)
}

// get returns the request that reads a path under /v1.
func get(path ...string) httpclient.Request {
	return httpclient.Request{Method: http.MethodGet, Path: httpclient.Path(path...)}
}

// post returns a request that does no harm if it is applied twice.
func post[B any](body B, path ...string) httpclient.Request {
	return httpclient.Request{Method: http.MethodPost, Path: httpclient.Path(path...), Body: body, Repeatable: true}
}

// send is call for a request whose reply has nothing to decode.
func (c *Client) send(ctx context.Context, req httpclient.Request) error {
	reply, err := c.api.Do(ctx, req)
	if err == nil {
		noteUnarchived(ctx, reply)
	}
	return err
}

// call sends req and returns the reply as a T.
func call[T any](ctx context.Context, c *Client, req httpclient.Request) (T, error) {
	var out, zero T
	reply, err := c.api.Do(ctx, req)
	if err != nil {
		return zero, err
	}
	if err := reply.Decode(&out); err != nil {
		return zero, err
	}
	noteUnarchived(ctx, reply)
	if observe, _ := ctx.Value(observerKey{}).(func(int, []byte)); observe != nil {
		observe(reply.Status, reply.Body)
	}
	return out, nil
}
