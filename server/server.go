// Package server starts and stops one node of ticketd inside a program. To talk to
// it, use package client; in tests, package servertest starts a whole cluster.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/server/internal/httpapi"
	"github.com/ticketd/ticketd/server/internal/httpserver"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/resp"
	"github.com/ticketd/ticketd/server/internal/service"
)

// drainTimeout lets a request that has just met an election finish.
const drainTimeout = 6 * time.Second

const maxDrainDelay = 10 * time.Minute

// Config describes a node. Start fills in Cluster's HTTPAddr, RESPAddr, Keys and Events, and
// its Advertise if that is empty.
type Config struct {
	Cluster  cluster.Config
	HTTPAddr string
	RESPAddr string // for Redis clients; empty for none
	// SentinelName is the master that Redis clients ask for through Sentinel; "ticketd" if it is empty.
	SentinelName string
	Secrets      Secrets
	// Insecure allows addresses other than loopback without a cluster key and an admin token.
	Insecure bool
	// Plaintext allows tokens beyond loopback without TLS, behind a proxy or a mesh that encrypts.
	Plaintext bool
	// DrainDelay is how long Stop goes on serving after it has turned unready, so that load balancers can notice.
	DrainDelay time.Duration
}

// A Server is a running node.
type Server struct {
	node       *cluster.Node
	service    *service.Service
	drainDelay time.Duration

	httpAddr, respAddr string
	http               *httpserver.Server
	resp               *resp.Server // nil without a RESPAddr
}

// Start returns once the node listens. It may have no cluster yet.
func Start(config Config) (*Server, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	c := &config.Cluster
	c.Logger, c.Network = cmp.Or(c.Logger, slog.Default()), cmp.Or[network.Network](c.Network, network.OS{})
	if c.Now == nil {
		c.Now = clock.Now
	}
	security, err := config.Secrets.load(c.Logger)
	if err != nil {
		return nil, err
	}
	// The ports come first because peers are told of them, but a data directory in
	// use is the better explanation if both are taken.
	forHTTP, forRESP, err := config.listen()
	if err != nil {
		return nil, cmp.Or(cluster.CheckUnused(c.DataDir), err)
	}
	s, m := &Server{drainDelay: config.DrainDelay, httpAddr: config.advertised(forHTTP.Addr())}, metrics.New()
	if forRESP != nil {
		s.respAddr = config.advertised(forRESP.Addr())
	}
	c.HTTPAddr, c.RESPAddr, c.Keys, c.Events = s.httpAddr, s.respAddr, security.keys, m.Events()
	s.node, err = cluster.Open(*c)
	if err != nil {
		forHTTP.Close()
		if forRESP != nil {
			forRESP.Close()
		}
		return nil, err
	}
	status := s.node.Status()
	s.service = service.New(service.Config{
		Log: s.node, Members: s.node, Now: c.Now, Logger: c.Logger,
		NodeName: status.Name, FileDir: c.DataDir, AdminTokens: security.adminTokens,
	})
	m.Watch(s.node, s.service, s.node.Limits())
	if security.certificate != nil {
		m.WatchCertificate(security.certificate.Expires)
	}

	maxHTTP, maxRESP := limitConnections(&config)
	if forRESP != nil {
		s.resp = resp.Serve(security.forClients(forRESP), resp.Config{
			Service: s.service, Metrics: m, MaxConns: maxRESP, Nodes: s.node, Addr: s.respAddr, SentinelName: config.SentinelName,
		})
	}
	api := httpapi.New(httpapi.Config{Service: s.service, Metrics: m, Hostname: c.Advertise, AnyHostname: config.Insecure})
	s.http = httpserver.Serve(security.forClients(forHTTP), httpserver.Config{Handler: api.Handle, MaxConns: maxHTTP, Logger: c.Logger})
	c.Logger.Info("started", "id", status.ID, "http", s.httpAddr, "gossip", s.GossipAddr(), "version", status.Version)
	return s, nil
}

// listen opens the clients' ports. forRESP is nil if the node is to have none.
func (c *Config) listen() (forHTTP, forRESP net.Listener, err error) {
	forHTTP, err = c.Cluster.Network.Listen(c.HTTPAddr)
	if err != nil {
		return nil, nil, fmt.Errorf("listen for HTTP (--http-addr): %w", err)
	}
	if c.RESPAddr != "" {
		forRESP, err = c.Cluster.Network.Listen(c.RESPAddr)
		if err != nil {
			forHTTP.Close()
			return nil, nil, fmt.Errorf("listen for Redis clients (--resp-addr): %w", err)
		}
	}
	return forHTTP, forRESP, nil
}

// Node returns the server's part in its cluster, for a program that manages the members itself.
func (s *Server) Node() *cluster.Node { return s.node }

// HTTPAddr returns the host:port at which clients reach the node.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// RESPAddr returns the host:port at which Redis clients reach the node, if they can.
func (s *Server) RESPAddr() string { return s.respAddr }

// GossipAddr returns the host:port at which other nodes can join this one.
func (s *Server) GossipAddr() string { return s.node.GossipAddr() }

// Name returns the node's name, which is the one that its data directory was made with.
func (s *Server) Name() string { return s.node.Status().Name }

// Ready returns an error unless the node would pass /readyz.
func (s *Server) Ready(ctx context.Context) error { return s.node.Ready(ctx) }

// Stop turns unready, finishes the requests under way, hands leadership over and stops.
func (s *Server) Stop() {
	s.node.Drain()
	time.Sleep(s.drainDelay)
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var draining sync.WaitGroup
	if s.resp != nil {
		draining.Go(func() { s.resp.Shutdown(ctx) })
	}
	s.http.Shutdown(ctx)
	draining.Wait()
	s.service.Close()
	s.node.Close()
}
