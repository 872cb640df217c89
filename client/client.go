// Package client is the Go client for ticketd. It imports only the standard
// library.
//
// Give [New] the address of every node. A call goes to the node that answered
// last, and moves on at once if that node is dead, or after half a second if it
// is silent. Calls for blocks find their way to the leader, which is quicker.
// A call is repeated only where a repeat can do no harm, and it ends with
// its context or after the client's timeout, whichever comes first.
//
// Test errors with [errors.Is] against the Err values of this package.
package client

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// Client talks to one cluster. It is safe for concurrent use; make one and
// share it.
type Client struct {
	api *httpclient.Caller

	open  context.Context // bounds background work; ends at Close
	close context.CancelFunc
}

// An Option changes how [New] sets up a client.
type Option struct {
	apply func(*httpclient.Config)
}

// WithToken sends token with every request.
func WithToken(token string) Option {
	return Option{func(c *httpclient.Config) { c.Token = token }}
}

// WithTLS uses config for https, which becomes the scheme of addresses that
// have none.
func WithTLS(config *tls.Config) Option {
	return Option{func(c *httpclient.Config) { c.TLS = config }}
}

// WithCACert trusts the certificates in a PEM file instead of the system's.
// Addresses that have no scheme then use https.
func WithCACert(file string) Option {
	return Option{func(c *httpclient.Config) { c.CAFile = file }}
}

// WithTimeout bounds each call, retries included. The default is 15 seconds.
func WithTimeout(d time.Duration) Option {
	return Option{func(c *httpclient.Config) { c.Timeout = d }}
}

// WithPatience stops a call from returning to nodes that have failed it once d
// has passed, so that a person who waits soon hears of a cluster that is down. By
// default a call keeps trying until it times out.
func WithPatience(d time.Duration) Option {
	return Option{func(c *httpclient.Config) { c.Patience = d }}
}

// New returns a client for the nodes at addrs, each a URL or a host:port. It
// does not connect until the first call.
func New(addrs []string, options ...Option) (*Client, error) {
	config := httpclient.Config{Addrs: addrs}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&config)
		}
	}
	api, err := httpclient.New(config)
	if err != nil {
		return nil, err
	}
	c := &Client{api: api}
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close drops the client's idle connections, and stops its Counters from taking
// more blocks.
func (c *Client) Close() {
	c.close()
	c.api.Close()
}
