// Package ident makes and reads the IDs of nodes and clusters.
package ident

import (
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

const maxNameLength = 63

// DrillPrefix begins the ID of a drill: a cluster that was restored for practice, while the real one goes on.
// As a part of the ID, it reaches every node that joins before any state does, and every backup.
const DrillPrefix = "drill-"

// IsDrill reports whether a cluster is a drill.
func IsDrill(clusterID string) bool { return strings.HasPrefix(clusterID, DrillPrefix) }

// CheckName refuses a name that no node can have.
func CheckName(name string) error {
	if len(name) > maxNameLength || fsm.CheckName(name) != nil {
		return fmt.Errorf("%.100q is not a valid --name: use 1 to %d letters, digits and . _ : -, starting with a letter or digit",
			name, maxNameLength)
	}
	return nil
}

// NewNodeID returns a node's ID: its name and a random incarnation.
func NewNodeID(random io.Reader, name string) string {
	return name + "-" + hex.EncodeToString(RandomBytes(random, 6))
}

// NameOf returns the name in a node's ID.
func NameOf(id string) string { return id[:max(strings.LastIndexByte(id, '-'), 0)] }

// NewClusterID returns the ID of a cluster that is no drill.
func NewClusterID(random io.Reader) string { return hex.EncodeToString(RandomBytes(random, 12)) }

// RandomBytes panics if the source fails, as crypto/rand does: two nodes must never get one ID.
func RandomBytes(random io.Reader, count int) []byte {
	b := make([]byte, count)
	if _, err := io.ReadFull(random, b); err != nil {
		panic(err)
	}
	return b
}

// Founder returns a voter of a cluster's first configuration. With no hostPort, gossip tells the others its address.
func Founder(id, hostPort string) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(transport.NewAddress(id, hostPort))}
}
