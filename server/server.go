// Package server wires one node together, and starts and stops it.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/server/internal/httpapi"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/resp"
	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	// drainTimeout lets a request that has just met an election finish.
	drainTimeout = 6 * time.Second
)

// Config describes a node. Start fills in Cluster's HTTPAddr, Keys and Events, and
// its Advertise if that is empty.
type Config struct {
	Cluster  cluster.Config
	HTTPAddr string
	RESPAddr string // for Redis clients; empty for none
	Secrets  Secrets
	// Insecure allows addresses other than loopback without a cluster key and an admin token.
	Insecure bool
}

// A Server is a running node.
type Server struct {
	Node *cluster.Node

	security   *security
	snowflakes *service.Snowflakes
	httpAddr   string
	http       *http.Server
	served     chan struct{}

	respAddr string
	resp     *resp.Server // nil without a RESPAddr
}

// Start returns once the node listens. It may have no cluster yet.
func Start(config Config) (*Server, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	security, err := config.Secrets.load(config.Cluster.Logger)
	if err != nil {
		return nil, err
	}
	config.Cluster.Keys = security.keys
	// The port comes first because peers are told of it, but a data directory in
	// use is the better explanation if both are taken.
	listener, listenErr := net.Listen("tcp", config.HTTPAddr)
	if listenErr != nil {
		if err := cluster.CheckUnused(config.Cluster.DataDir); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("listen for HTTP (--http-addr): %w", listenErr)
	}
	s := &Server{security: security, httpAddr: config.advertised(listener.Addr()), served: make(chan struct{})}

	m := metrics.New()
	config.Cluster.HTTPAddr = s.httpAddr
	config.Cluster.Events = m.Events()
	if s.Node, err = cluster.Open(config.Cluster); err != nil {
		listener.Close()
		return nil, err
	}
	m.Watch(s.Node)
	security.startGuard(s.Node)
	limits := limitConnections(&config)
	if err := s.startRESP(&config, m, limits.resp); err != nil {
		listener.Close()
		security.stopGuard()
		s.Node.Close()
		return nil, err
	}

	s.snowflakes = service.NewSnowflakes(s.Node, clock.Now, m)
	s.http = &http.Server{
		Handler: httpapi.New(httpapi.Config{
			Node:        s.Node,
			Metrics:     m,
			Sequences:   service.NewSequences(s.Node, m),
			Codes:       service.NewCodes(s.Node, m, s.Node.Status().Name, config.Cluster.DataDir),
			Snowflakes:  s.snowflakes,
			PublicIDs:   service.NewPublicIDs(s.Node),
			Guard:       security.guard,
			Hostname:    config.Cluster.Advertise,
			AnyHostname: config.Insecure,
		}),
		ConnContext:       httpapi.ConnContext,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      90 * time.Second, // adding a node may take a minute
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(config.Cluster.Logger.Handler(), slog.LevelDebug),
	}
	listener = security.forClients(withLazyDeadlines(withLimit(listener, limits.http)), config.Cluster.Logger)
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // it ends only at Stop
	}()
	return s, nil
}

// HTTPAddr returns the host:port at which clients reach the node.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// Stop turns unready, finishes the requests under way, hands leadership over and stops.
func (s *Server) Stop() {
	s.Node.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	awaitRESP := s.stopRESP(ctx)
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	<-s.served
	awaitRESP()
	s.snowflakes.Close()
	s.security.stopGuard()
	s.Node.Close()
}
