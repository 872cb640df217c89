package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

const (
	defaultAddr = "http://127.0.0.1:7400"
	// patience is short because someone is waiting: a node that is up rides
	// out an election by itself, and one that is down should be reported.
	patience = time.Second
)

// remoteFlags returns a command's own flags, then those of every command that
// talks to a cluster.
func remoteFlags(own ...cli.Flag) []cli.Flag {
	return slices.Concat(own, []cli.Flag{
		&cli.StringSliceFlag{Name: "addr", Usage: "the nodes to try, as `URL,...` or host:port", DefaultText: defaultAddr},
		&cli.StringFlag{Name: "token", Usage: "the `TOKEN` to send"},
		&cli.StringFlag{Name: "ca-cert", Usage: "use TLS, and trust the certificates in this PEM `FILE`", TakesFile: true},
		jsonFlag(),
	})
}

// addrs returns the nodes that --addr names.
func addrs(c *cli.Context) []string {
	if strings.Join(c.StringSlice("addr"), "") == "" {
		return []string{defaultAddr}
	}
	return words(c, "addr")
}

// newClient returns a client with the credentials that remoteFlags give.
func newClient(c *cli.Context, nodes []string, options ...client.Option) (*client.Client, error) {
	return client.New(nodes, append(options, client.WithToken(c.String("token")), client.WithCACert(c.String("ca-cert")))...)
}

// A session is one command's use of the cluster that remoteFlags name.
type session struct {
	*client.Client
	c *cli.Context

	// ctx is for the calls whose replies are the command's result. It fills in the rest.
	ctx     context.Context
	status  int // of the last reply
	replies []json.RawMessage
}

// remote makes the action of a command that talks to a cluster.
func remote(action func(c *cli.Context, api *session) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		api, err := connect(c)
		if err != nil {
			return err
		}
		defer api.Close()
		return action(c, api)
	}
}

// connect checks the flags and returns a session. Close it.
func connect(c *cli.Context) (*session, error) {
	if c.IsSet("addr") && strings.Join(c.StringSlice("addr"), "") == "" {
		remark(c, "Warning: --addr is empty, so this goes to %s.", defaultAddr)
	}
	cluster, err := newClient(c, addrs(c), client.WithPatience(patience))
	if err != nil {
		return nil, usageError{err}
	}
	if err := cmp.Or(refuseEmpty(c, "idempotency-key"), refuseZeros(c)); err != nil {
		return nil, err
	}
	api := &session{Client: cluster, c: c}
	api.ctx = client.ObserveReplies(c.Context, func(status int, body []byte) {
		api.status, api.replies = status, append(api.replies, body)
	})
	api.ctx = client.OnUnarchived(api.ctx, sync.OnceFunc(func() {
		remark(c, "Warning: this has taken effect, but the archive is away and lacks it. Until that is back, a restore would undo it.")
	}))
	return api, nil
}

// print ends a command whose call returned err. If that is nil it prints the
// result: under --json the node's own JSON, and otherwise through text.
func (s *session) print(err error, text func()) error {
	if err != nil {
		return explain(s.c, err)
	}
	if len(s.replies) == 0 { // the API's reply has no body
		return printResult(s.c, struct{}{}, text)
	}
	return printResult(s.c, s.replies[len(s.replies)-1], text)
}

// explain adds what to do about the failures that any command can meet. A command
// that is not safe to repeat sees to ErrOutcomeUnknown before it comes here.
func explain(c *cli.Context, err error) error {
	refusal, refused := errors.AsType[*client.Error](err)
	unavailable := errors.Is(err, client.ErrUnavailable)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return advise(err, "Give the certificate that signed the node's with --ca-cert, and use a name or address that the node's lists.")
	case refused && refusal.Code == "" && refusal.Status == http.StatusBadRequest && usesPlainHTTP(c): // how a TLS port answers plain HTTP
		return advise(err, "That node uses TLS: put https:// before its address, or give --ca-cert.")
	case errors.Is(err, client.ErrUnauthorized):
		return advise(err, "Give a valid token with --token or TICKETD_TOKEN.")
	case unavailable && errors.Is(err, client.ErrNoQuorum):
		return advise(err, "Nothing was changed. 'ticketd status' shows which nodes are missing.")
	case unavailable && !refused:
		return advise(err, "Check that ticketd is running there, or name other nodes with --addr or TICKETD_ADDR.")
	case !unavailable && errors.Is(err, client.ErrOutcomeUnknown):
		return advise(err, "It may have been applied. It is safe to run again.")
	default:
		return err
	}
}

// usesPlainHTTP reports whether any of the nodes is called without TLS.
func usesPlainHTTP(c *cli.Context) bool {
	return slices.ContainsFunc(addrs(c), func(addr string) bool {
		scheme, _, written := strings.Cut(addr, "://")
		return strings.EqualFold(scheme, "http") || !written && !given(c, "ca-cert")
	})
}

// adviseKey tells how to repeat a call that was sent with key, and may have been applied.
func adviseKey(err error, key string) error {
	return advise(err, "It may have been applied. To get the same answer, run it again with --idempotency-key %q.", key)
}
