package main

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/httpclient"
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

func remoteConfig(c *cli.Context) httpclient.Config {
	addrs := c.StringSlice("addr")
	if strings.Join(addrs, "") == "" {
		addrs = []string{defaultAddr}
	}
	return httpclient.Config{Addrs: addrs, Token: c.String("token"), CAFile: c.String("ca-cert"), Patience: patience}
}

// connect returns a caller for the cluster that remoteFlags name. Close it.
func connect(c *cli.Context) (*httpclient.Caller, error) {
	if c.IsSet("addr") && strings.Join(c.StringSlice("addr"), "") == "" {
		remark(c, "Warning: --addr is empty, so this goes to %s.", defaultAddr)
	}
	api, err := httpclient.New(remoteConfig(c))
	if err != nil {
		return nil, usageError{err}
	}
	return api, nil
}

// send makes one call to the cluster that remoteFlags name.
func send(c *cli.Context, req httpclient.Request) (*httpclient.Reply, error) {
	api, err := connect(c)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	reply, err := api.Do(c.Context, req)
	return reply, explain(err, req)
}

// show makes one call and prints the reply: as it came under --json, and
// otherwise through text.
func show[T any](c *cli.Context, req httpclient.Request, text func(T)) error {
	reply, err := send(c, req)
	if err != nil {
		return err
	}
	return printReply(c, reply, text)
}

// explain adds what to do about the failures that any command can meet.
func explain(err error, req httpclient.Request) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return advise(err, "Give the certificate that signed the node's with --ca-cert, and use a name or address that the node's lists.")
	case strings.Contains(err.Error(), "HTTP request to an HTTPS server"): // net/http's words
		return advise(err, "That node uses TLS: put https:// before its address, or give --ca-cert.")
	case errors.Is(err, client.ErrUnauthorized):
		return advise(err, "Give a valid token with --token or TICKETD_TOKEN.")
	case errors.Is(err, client.ErrUnavailable) && errors.Is(err, client.ErrNoQuorum):
		return advise(err, "Nothing was changed. 'ticketd status' shows which nodes are missing.")
	case errors.Is(err, client.ErrUnavailable) && !errors.As(err, new(*client.Error)):
		return advise(err, "Check that ticketd is running there, or name other nodes with --addr or TICKETD_ADDR.")
	case errors.Is(err, client.ErrOutcomeUnknown) && req.IdempotencyKey != "":
		return advise(err, "It may have been applied. To get the same answer, run it again with --idempotency-key %q.", req.IdempotencyKey)
	case errors.Is(err, client.ErrOutcomeUnknown) && (req.Repeatable || req.Change):
		return advise(err, "It may have been applied. It is safe to run again.")
	default:
		return err
	}
}

// params returns those of the flags that were given, as a request's body:
// --max-block becomes max_block. The rest are left to the server's defaults.
// One that was typed empty is sent, for the server to refuse: --prefix "$UNSET"
// must not make a token for every tenant.
func params(c *cli.Context, flags ...string) map[string]any {
	body := map[string]any{}
	for _, flag := range flags {
		if !c.IsSet(flag) {
			continue
		}
		value := c.Value(flag)
		if _, ok := value.(cli.StringSlice); ok {
			value = c.StringSlice(flag)
		}
		body[strings.ReplaceAll(flag, "-", "_")] = value
	}
	return body
}
