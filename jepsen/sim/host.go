package sim

import (
	"fmt"
	"log/slog"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
	"github.com/ticketd/ticketd/server"
)

const (
	httpPort, raftPort, gossipPort = 7400, 7401, 7402

	dataDir = "/data"
)

// A host is a machine with a disk and a clock, on which a node may run.
type host struct {
	world  *world
	name   string
	number int

	// These belong to the goroutine that takes the steps.
	inUse, staysAway, linksSpoilt bool
	moves                         int

	clockOffset atomic.Int64

	mu      sync.Mutex
	addr    netip.Addr
	disk    *simdisk.Disk
	id      string   // of the node on its disk, if there is one
	out     bool     // that node has been told of its removal
	process *process // the latest, which may have ended
}

// A process is one run of a node. Its flags belong to the host's lock.
type process struct {
	network *simnet.Process
	stop    chan struct{}

	oldRelease, frozen, stopping, ended bool
	hadBadDisk                          bool // so it has reason to halt
}

// addrOf returns an address out of a range that is kept for benchmarks. No packet goes there.
func addrOf(number, moves int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18 + byte(moves>>8&1), byte(moves), byte(number)})
}

// hasShortList is true of the hosts whose --join names only the first two. They keep
// their addresses. Any three founders include one with the name that lists all.
func (h *host) hasShortList() bool { return h.number <= 2 }

func (h *host) zone() string { return fmt.Sprint("z", h.number%3) }

func (h *host) httpAddr() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return netip.AddrPortFrom(h.addr, httpPort).String()
}

// start runs the real server. It does not wait, since the disk may be slow.
func (h *host) start() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addr = addrOf(h.number, h.moves)
	p := &process{network: h.world.network.Start(h.name, h.addr), stop: make(chan struct{}), oldRelease: h.world.oldRelease}
	h.process = p
	config := h.configure(p)
	go func() {
		s, err := server.Start(config)
		if err != nil {
			config.Cluster.Halt(err)
		}
		<-p.stop
		s.Stop()
		h.endProcess(p, false)
	}()
}

func (h *host) configure(p *process) server.Config {
	at := func(addr netip.Addr, port uint16) string { return netip.AddrPortFrom(addr, port).String() }
	schedule := h.world.schedule
	c := cluster.Config{
		DataDir: dataDir, Name: h.name, RaftAddr: at(h.addr, raftPort), GossipAddr: at(h.addr, gossipPort),
		Join: []string{fmt.Sprint(simnet.Name, ":", gossipPort)}, BootstrapExpect: schedule.Founders, SnapshotEntries: schedule.SnapshotEntries,
		Network: p.network, Disk: h.disk, Now: func() time.Time { return time.Now().Add(time.Duration(h.clockOffset.Load())) },
		Logger: slog.New(logHandler{h, p}),
		Halt: func(err error) {
			h.halt(p, err)
			// On its way out, Raft would report the entry that it was applying as done. By then nobody must be waiting.
			time.Sleep(10 * time.Second)
			runtime.Goexit()
		},
	}
	if h.hasShortList() {
		c.Join = []string{at(addrOf(1, 0), gossipPort), at(addrOf(2, 0), gossipPort)}
	}
	c.Archive.Declined = true
	if h.world.archive != nil {
		c.Archive = cluster.ArchiveConfig{Store: h.world.archive.From(h.name), BackupEvery: 20 * time.Second, Backups: 2}
	}
	if schedule.Zones {
		c.Placement.Zone, c.PromoteAfter = h.zone(), time.Second
	}
	if p.oldRelease {
		c.MaxFormat = fsm.FirstFormat
	}
	return server.Config{Cluster: c, HTTPAddr: at(h.addr, httpPort), Insecure: true,
		Secrets: server.Secrets{AdminTokenFile: h.world.tokenFile}}
}

func (h *host) halt(p *process, reason error) {
	h.mu.Lock()
	ended, excused := p.ended, p.hadBadDisk
	h.mu.Unlock()
	if !ended {
		h.world.watch.note(h.name + " halts: " + reason.Error())
		if strings.Contains(reason.Error(), "was replaced by") {
			h.world.watch.update(func(r *Result) { r.Paths[takeoverSeen]++ })
		}
		if h.endProcess(p, false); !excused {
			h.world.watch.fail("crash", h.name+" halted on a sound disk: "+reason.Error())
		}
	}
}

// stop begins a graceful stop.
func (h *host) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.process; p != nil && !p.stopping {
		p.stopping = true
		close(p.stop)
	}
}

// end kills the node, if it runs, and may take its host down too.
func (h *host) end(powerCut bool) {
	if p := h.latest(); p != nil {
		h.endProcess(p, powerCut)
	}
}

// endProcess cuts a process off from the network and the disk. Goroutines cannot be
// killed, so it is then told to stop, and nothing that it does has any effect.
func (h *host) endProcess(p *process, powerCut bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.ended && !powerCut {
		return
	}
	if powerCut {
		p.network.PowerOff()
	} else {
		p.network.Kill()
	}
	p.ended, h.disk = true, h.disk.Survivor(powerCut)
	if !p.stopping {
		p.stopping = true
		close(p.stop)
	}
}

// wipe empties the disk of a host whose node is not running.
func (h *host) wipe() { h.insert(simdisk.New(h.world.schedule.Seed + uint64(h.number))) }

// insert gives such a host another disk.
func (h *host) insert(disk *simdisk.Disk) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.disk, h.id, h.out = disk, "", false
}

func (h *host) setFrozen(frozen bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.process; p != nil {
		p.frozen = frozen
		p.network.SetFrozen(frozen)
	}
}

func (h *host) setDisk(condition simdisk.Condition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.disk.SetCondition(condition); h.process != nil && condition != simdisk.Sound {
		h.process.hadBadDisk = true
	}
}

func (h *host) latest() *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process
}

// is evaluates a condition on the host's latest process, and is false if it has had none.
func (h *host) is(condition func(*process) bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process != nil && condition(h.process)
}

func (h *host) runs() bool    { return h.is(func(p *process) bool { return !p.stopping }) }
func (h *host) removed() bool { return h.is(func(*process) bool { return h.out }) }
func (h *host) runsOldRelease() bool {
	return h.is(func(p *process) bool { return !p.stopping && p.oldRelease })
}

// sound reports whether the node runs, unhindered, on a sound disk.
func (h *host) sound() bool {
	return h.is(func(p *process) bool { return !p.stopping && !p.frozen && h.disk.Condition() == simdisk.Sound })
}

func (h *host) ailing() bool {
	return h.inUse && (!h.sound() || h.linksSpoilt || h.clockOffset.Load() != 0)
}

func (h *host) identity() (id string, disk *simdisk.Disk) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.id, h.disk
}
