package transport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
)

const (
	protocolVersion   = 1
	maxHandshakeBytes = 1024
)

// A Channel is what a connection is for.
type Channel byte

// The channels. Only Control is open to a node that has no cluster yet.
const (
	raftChannel Channel = iota + 1
	Forward
	Probe
	Control
)

// An Address is "id@host:port": who a node is, and where it was last known to be.
type Address string

// NewAddress joins a node's ID and its host:port.
func NewAddress(id, hostPort string) Address { return Address(id + "@" + hostPort) }

// Split is the reverse of NewAddress.
func (a Address) Split() (id, hostPort string) {
	id, hostPort, _ = strings.Cut(string(a), "@")
	return id, hostPort
}

// Identity is who a node is.
type Identity struct {
	ID      string
	Cluster string // empty until it has one
	// Predecessors are the clusters that this one was restored or recovered from.
	Predecessors []string
	// Probation keeps this node from telling their nodes that they are replaced.
	Probation bool
}

// replaces reports whether a caller belongs to a cluster that this node's takes over from.
// One that names this node's own ID does not count. It knew this node as a newcomer,
// which then joined a trial restore, and its cluster is still in service.
func (i Identity) replaces(h hello) bool {
	return slices.Contains(i.Predecessors, h.cluster) && h.to != i.ID
}

// hello is the first frame on a connection.
type hello struct {
	version  byte
	channel  Channel
	cluster  string
	from, to string
}

// fields never changes, so that any two versions can tell each other apart.
func (h *hello) fields(c *codec.Codec) {
	c.Byte(&h.version)
	c.Byte((*byte)(&h.channel))
	c.String(&h.cluster)
	c.String(&h.from)
	c.String(&h.to)
}

// verdict answers a hello.
type verdict struct {
	refusal   string // empty if the connection is accepted
	successor string // the receiver's cluster, if that has replaced the sender's
}

func (v *verdict) fields(c *codec.Codec) {
	c.String(&v.refusal)
	c.String(&v.successor)
}

func judge(self Identity, h hello) verdict {
	switch {
	case h.version != protocolVersion:
		return verdict{refusal: fmt.Sprintf("it speaks version %d of the peer protocol, not %d", protocolVersion, h.version)}
	case self.replaces(h):
		return verdict{refusal: "its cluster has replaced the caller's", successor: self.Cluster}
	case h.to != self.ID:
		// Raft's messages name no recipient, and an empty node votes for anyone.
		// A wiped node at its old address would vote in its old self's place, and
		// could elect a leader that lacks blocks which that self had stored.
		return verdict{refusal: fmt.Sprintf("the node at this address is %s, not %.100q", self.ID, h.to)}
	case h.channel == Control && (h.cluster == "" || self.Cluster == ""):
		return verdict{}
	case self.Cluster == "":
		return verdict{refusal: "it is in no cluster yet"}
	case h.cluster != self.Cluster:
		return verdict{refusal: fmt.Sprintf("it is in the cluster %s, not %.100q", self.Cluster, h.cluster)}
	}
	return verdict{}
}
