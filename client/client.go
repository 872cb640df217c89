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
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// Client talks to one cluster. It is safe for concurrent use; make one and
// share it.
type Client struct {
	api    *httpclient.Caller
	logger *slog.Logger
	hooks  Hooks

	counters counters

	open  context.Context // bounds background work; ends at Close
	close context.CancelFunc
}

// An Option changes how [New] sets up a client.
type Option struct {
	apply func(*settings)
}

type settings struct {
	httpclient.Config
	hooks Hooks
}

// WithToken sends token with every request.
func WithToken(token string) Option {
	return Option{func(s *settings) { s.Token = token }}
}

// WithTLS uses config for https, which becomes the scheme of addresses that
// have none.
func WithTLS(config *tls.Config) Option {
	return Option{func(s *settings) { s.TLS = config }}
}

// WithCACert trusts the certificates in a PEM file instead of the system's.
// Addresses that have no scheme then use https.
func WithCACert(file string) Option {
	return Option{func(s *settings) { s.CAFile = file }}
}

// WithTimeout bounds each call, retries included. The default is 15 seconds.
func WithTimeout(d time.Duration) Option {
	return Option{func(s *settings) { s.Timeout = d }}
}

// WithPatience stops a call from returning to nodes that have failed it once d
// has passed, so that a person who waits soon hears of a cluster that is down. By
// default a call keeps trying until it times out.
func WithPatience(d time.Duration) Option {
	return Option{func(s *settings) { s.Patience = d }}
}

// WithRoundTripper sends every request through what wrap returns, for tracing or
// metrics. wrap is given the client's own transport, which has the TLS settings,
// and may ignore it.
func WithRoundTripper(wrap func(base http.RoundTripper) http.RoundTripper) Option {
	return Option{func(s *settings) { s.Wrap = wrap }}
}

// WithLogger logs each fetch of a [Counter] or [CodeStream] that fails, as a
// warning, and each node that fails a request, at the debug level. By default the
// client logs nothing.
func WithLogger(logger *slog.Logger) Option {
	return Option{func(s *settings) { s.Logger = logger }}
}

// WithHooks reports the fetches and waits of the client's Counters and CodeStreams.
func WithHooks(hooks Hooks) Option {
	return Option{func(s *settings) { s.hooks = hooks }}
}

// New returns a client for the nodes at addrs, each a URL or a host:port. It
// does not connect until the first call.
//
// With no addrs it reads TICKETD_ADDR, and what the options lack from TICKETD_TOKEN
// and TICKETD_CA_CERT. With addrs it reads none of these, so that one cluster's token
// is not sent to another.
func New(addrs []string, options ...Option) (*Client, error) {
	s := settings{Config: httpclient.Config{Addrs: addrs}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	if len(addrs) == 0 {
		s.readEnvironment()
	}
	api, err := httpclient.New(s.Config)
	if err != nil {
		return nil, err
	}
	c := &Client{api: api, logger: cmp.Or(s.Logger, slog.New(slog.DiscardHandler)), hooks: s.hooks}
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

func (s *settings) readEnvironment() {
	s.Addrs = []string{os.Getenv("TICKETD_ADDR")}
	s.Token = cmp.Or(s.Token, os.Getenv("TICKETD_TOKEN"))
	if s.TLS == nil || s.TLS.RootCAs == nil {
		s.CAFile = cmp.Or(s.CAFile, os.Getenv("TICKETD_CA_CERT"))
	}
}

// Close drops the client's idle connections. Its Counters and CodeStreams hand out
// what they hold, and then return [ErrClosed].
func (c *Client) Close() {
	c.close()
	c.api.Close()
}
