package server

import "github.com/ticketd/ticketd/cluster"

// Node returns the server's part in its cluster, for a program that manages the members itself.
func (s *Server) Node() *cluster.Node { return s.node }
