package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/internal/disk"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/internal/objectstore"
)

// The defaults of a Config.
const (
	DefaultElectionTimeout = 300 * time.Millisecond
	DefaultPromoteAfter    = 30 * time.Second
	DefaultSnapshotEntries = consensus.DefaultSnapshotEntries
	DefaultBackupEvery     = time.Hour
	DefaultBackups         = 24
)

const (
	maxBackups = 1000
)

// A Placement says where a node belongs.
type Placement = peers.Placement

// Config describes a node.
type Config struct {
	DataDir string
	// Name counts only when the data directory is new.
	Name string

	RaftAddr, GossipAddr string // to listen on
	Advertise            string // the host at which peers reach both
	HTTPAddr             string // at which clients reach this node
	RESPAddr             string // likewise for Redis clients, if they can

	Join            []string // gossip addresses
	BootstrapExpect int
	// Keys secure gossip and the Raft port. With nil, both are open to anyone.
	Keys *clusterkey.Ring

	Placement Placement
	// PromoteAfter is how long a voter may be silent before this node, as leader, gives its vote to a spare.
	PromoteAfter time.Duration

	ElectionTimeout time.Duration
	SnapshotEntries uint64 // how many log entries make a snapshot due
	Limits          fsm.Limits
	Archive         ArchiveConfig

	// MaxFormat, if set, makes the node tell its peers that it knows no later format, as an older release would.
	MaxFormat fsm.Format

	// What the node runs on. Each is the operating system's if it is left out.
	Network network.Network
	Disk    disk.Disk[raft.Log]
	Now     func() time.Time // the time of day; timers do not use it
	Random  io.Reader

	Logger *slog.Logger
	// Halt is called when the node must not go on for another instant, as when
	// its disk has failed. It must not return. The default panics.
	Halt   func(error)
	Events Events
}

// ArchiveConfig describes the archive, which must be the same on every node.
type ArchiveConfig struct {
	// URL is a directory's path or s3://BUCKET/PREFIX[?endpoint=URL]. Without it, or a Store, there is no archive.
	URL         string
	Store       objectstore.Store // takes the place of URL
	BackupEvery time.Duration
	Backups     int // how many to keep

	// Required keeps a node without an archive from founding a cluster, unless Declined (--no-archive) is set too.
	Required, Declined bool
}

func (c ArchiveConfig) given() bool { return c.Store != nil || c.URL != "" }

// CheckFounding returns an error if the node must not found a cluster, for want of an archive.
func (c ArchiveConfig) CheckFounding() error {
	if c.Required && !c.Declined && !c.given() {
		return errors.New("this node " + members.LacksArchive)
	}
	return nil
}

func (c *ArchiveConfig) check() (err error) {
	c.BackupEvery, c.Backups = cmp.Or(c.BackupEvery, DefaultBackupEvery), cmp.Or(c.Backups, DefaultBackups)
	if c.BackupEvery < archive.Beat || c.Backups < 1 || c.Backups > maxBackups {
		return fmt.Errorf("--archive-backup-every must be %v or more, and --archive-backups from 1 to %d", archive.Beat, maxBackups)
	}
	if c.Store == nil && c.URL != "" {
		c.Store, err = objectstore.Open(c.URL)
		if err != nil {
			return fmt.Errorf("--archive: %w", err)
		}
	}
	return nil
}

// Events are told what happens, for metrics. Any may be nil; none may block.
type Events struct {
	Wrote         func(time.Duration) // a synced write to the log
	Burned        func(ids uint64)    // a term has ended with reserved IDs left
	LeaderChanged func()
}

// check fills in the defaults and refuses what cannot work.
func (c *Config) check() error {
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, DefaultElectionTimeout)
	c.SnapshotEntries = cmp.Or(c.SnapshotEntries, DefaultSnapshotEntries)
	c.Limits = cmp.Or(c.Limits, fsm.DefaultLimits())
	c.PromoteAfter = cmp.Or(c.PromoteAfter, DefaultPromoteAfter)
	c.Network, c.Random = cmp.Or[network.Network](c.Network, network.OS{}), cmp.Or(c.Random, rand.Reader)
	c.MaxFormat = cmp.Or(c.MaxFormat, fsm.NewestFormat)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Halt == nil {
		c.Halt = func(err error) { panic(err) }
	}
	if c.Now == nil {
		c.Now = clock.Now
	}
	if c.BootstrapExpect != 0 && c.BootstrapExpect != 3 && c.BootstrapExpect != 5 {
		return fmt.Errorf("--bootstrap-expect must be 3 or 5, not %d; `ticketd init` makes a cluster of one", c.BootstrapExpect)
	}
	if c.ElectionTimeout < 20*time.Millisecond || c.ElectionTimeout > time.Minute {
		return fmt.Errorf("--election-timeout must be from 20ms to 1m, not %v", c.ElectionTimeout)
	}
	if l := c.Limits; min(l.Generators, l.Partitions, l.Aliases, l.Keys) < 1 {
		return fmt.Errorf("--max-generators, --max-partitions, --max-aliases and --max-keys must be 1 or more")
	}
	if rows := c.Limits.LedgerRows; rows < 1 || rows > fsm.MaxLedgerRows {
		return fmt.Errorf("--max-ledger-rows must be from 1 to %d", fsm.MaxLedgerRows)
	}
	for _, seed := range c.Join {
		if err := checkHostPort(seed); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
	}
	return cmp.Or(ident.CheckName(c.Name), c.checkPlacement(), c.Archive.check())
}

// Check reports what Open would refuse in the configuration itself.
func (c Config) Check() error { return c.check() }

func checkHostPort(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || number == 0 {
		return fmt.Errorf("%.100q is not a gossip address; give HOST:PORT, such as 10.0.0.1:7402", addr)
	}
	return nil
}

func (c *Config) checkPlacement() error {
	if c.PromoteAfter < time.Second {
		return fmt.Errorf("--promote-after must be 1s or more, not %v", c.PromoteAfter)
	}
	for _, label := range []struct{ flag, text string }{{"--cluster-name", c.Placement.ClusterName}, {"--zone", c.Placement.Zone}} {
		if label.text != "" && ident.CheckName(label.text) != nil {
			return fmt.Errorf("%.100q is not a valid %s: use up to 63 letters, digits and . _ : -, starting with a letter or digit",
				label.text, label.flag)
		}
	}
	return nil
}
