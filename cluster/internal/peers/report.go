package peers

import (
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
)

// A Report is what one node tells another about itself. It travels as JSON, also to and from the previous release.
type Report struct {
	Cluster   string     `json:"cluster"`
	Boot      uint64     `json:"boot"`
	Nonce     uint64     `json:"nonce,omitempty"` // see Run
	Version   string     `json:"version"`
	Format    fsm.Format `json:"format,omitempty"`     // its cluster's
	MaxFormat fsm.Format `json:"max_format,omitempty"` // the newest that it knows
	RaftAddr  string     `json:"raft_addr,omitempty"`
	RESPAddr  string     `json:"resp_addr,omitempty"`
	NoArchive bool       `json:"no_archive,omitempty"` // its --no-archive
	Placement

	Member  bool        `json:"member"` // by its own log
	Leaving bool        `json:"leaving,omitempty"`
	Removed bool        `json:"removed,omitempty"` // or out of service for another reason, for good
	Fault   store.Fault `json:"fault,omitzero"`

	NowMS          int64      `json:"now_ms"`
	Applied        uint64     `json:"applied"`
	Checkpoint     Checkpoint `json:"checkpoint,omitzero"`
	WriteMS        int64      `json:"write_ms,omitempty"` // how long its disk takes for a write
	Room           store.Room `json:"room,omitzero"`
	ArchiveTrouble *string    `json:"archive_trouble,omitempty"` // why it cannot keep the archive, or could not if it led

	// Predecessors are passed on, so that any member can stop a replaced cluster's nodes.
	Predecessors []string `json:"predecessors,omitempty"`
	// Namesakes are the last few nodes of its name that ran while it did.
	Namesakes []string `json:"namesakes,omitempty"`

	// Unclaimed are the starts, by ID, that the archive lacks: its own, and those of the peers that it hears.
	Unclaimed map[string]Start `json:"unclaimed,omitempty"`
	AsksIn    uint64           `json:"asks_in,omitempty"`  // a term in which it leads, and has yet to ask its electors
	Untraced  bool             `json:"untraced,omitempty"` // an older copy of its data directory might not be found

	// These are about the receiver.
	YouAreRemoved  bool      `json:"you_are_removed,omitempty"`
	CannotReachYou bool      `json:"cannot_reach_you,omitempty"`
	OfYou          Testimony `json:"of_you,omitzero"`

	// These are set while it has no cluster.
	Expect       int      `json:"expect,omitempty"` // its --bootstrap-expect
	Sees         []string `json:"sees,omitempty"`   // the IDs of the nodes with which it could found one
	SilentSeeds  []string `json:"silent_seeds,omitempty"`
	LacksArchive bool     `json:"lacks_archive,omitempty"` // so it must not found one
}

// A Placement says where a node belongs. It may change with each start.
type Placement struct {
	// ClusterName must equal the leader's for the node to be admitted. A member stays whatever it is.
	ClusterName string `json:"cluster_name,omitempty"`
	// Zone names the nodes that may fail together. Voters are spread over zones.
	Zone string `json:"zone,omitempty"`
	// Nonvoter keeps the node from voting. It serves clients all the same.
	Nonvoter bool `json:"nonvoter,omitempty"`
}
