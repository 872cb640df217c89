package server

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/ticketd/ticketd/server/internal/auth"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/resp"
)

// startRESP opens the Redis port, if the node is to have one.
func (s *Server) startRESP(config *Config, m *metrics.Set, maxConns int) error {
	if config.RESPAddr == "" {
		return nil
	}
	listener, err := net.Listen("tcp", config.RESPAddr)
	if err != nil {
		return fmt.Errorf("listen for Redis clients (--resp-addr): %w", err)
	}
	s.respAddr = config.advertised(listener.Addr())
	listener = s.security.forClients(withLazyDeadlines(listener), config.Cluster.Logger)
	s.resp = resp.Serve(listener, resp.Config{MaxConns: maxConns, Node: meterRESP(s.Node, m), Authorize: authorizeRESP(s.security.guard)})
	return nil
}

func authorizeRESP(guard *auth.Guard) func(context.Context, string, resp.Access, string) error {
	return func(ctx context.Context, token string, access resp.Access, sequence string) error {
		caller, err := guard.Check(ctx, token)
		if err != nil || access == resp.Connect {
			return err
		}
		right := auth.Issue
		if access == resp.Read {
			right = auth.Read
		}
		if err := caller.May(right); err != nil {
			return err
		}
		return caller.MayReach(sequence)
	}
}

// stopRESP begins to close the Redis port, and returns a function that waits for that.
func (s *Server) stopRESP(ctx context.Context) (wait func()) {
	var stopping sync.WaitGroup
	if s.resp != nil {
		stopping.Go(func() { s.resp.Shutdown(ctx) })
	}
	return stopping.Wait
}

// RESPAddr returns the host:port at which Redis clients reach the node, if they can.
func (s *Server) RESPAddr() string { return s.respAddr }
