// Package transport carries everything that one node says to another, but for
// gossip, over one port.
//
// A connection opens with a handshake that names its channel, the cluster and
// the very node that it means to reach. After that it carries Raft's own
// protocol, forwarded requests ([Link]) or plain calls ([Caller]).
//
// This package is a part of the server. Programs use package client.
package transport
