package main

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

const (
	watchedTenantPause = 20 * time.Millisecond
	samplePause        = 50 * time.Millisecond
	// snapshotAftermath is the time in which a node deletes the old snapshot and the log behind the new one.
	snapshotAftermath = time.Second
)

// A period is a stretch of time on the clock of a load.
type period struct{ from, to time.Duration }

// A watch follows a cluster: how long a quiet tenant waits for blocks of the
// sequence "quiet", how much memory the nodes have, and when they take snapshots.
type watch struct {
	cluster *servers.Ticketd
	now     func() time.Duration

	snapshotUntil  atomic.Int64 // the end of the latest snapshot's aftermath
	allSnapshotted atomic.Bool

	stopping atomic.Bool
	running  sync.WaitGroup

	// These may be read after stop.
	waits              []period
	samples            []sample
	askErr, samplesErr error
}

type sample struct {
	at           time.Duration
	memory       int64 // of the largest node
	snapshotting bool
}

func startWatch(cluster *servers.Ticketd, node int, now func() time.Duration) *watch {
	w := &watch{cluster: cluster, now: now}
	w.running.Go(func() { w.askErr = w.ask(node) })
	w.running.Go(func() { w.samplesErr = w.sample() })
	return w
}

func (w *watch) stop() error {
	w.stopping.Store(true)
	w.running.Wait()
	return errors.Join(w.askErr, w.samplesErr)
}

func (w *watch) ask(node int) error {
	client, err := load.DialHTTP(w.cluster.Endpoints[node], load.Same(blocksPath("quiet"), blockBody), load.ReadBlock)
	if err != nil {
		return err
	}
	defer client.Close()
	for ; err == nil && !w.stopping.Load(); time.Sleep(watchedTenantPause) {
		asked := w.now()
		_, err = client.Take()
		w.waits = append(w.waits, period{asked, w.now()})
	}
	return err
}

func (w *watch) sample() error {
	settled := map[*servers.Process]string{} // each node's latest snapshot
	snapshotted := map[*servers.Process]bool{}
	for ; !w.stopping.Load(); time.Sleep(samplePause) {
		now := w.now()
		for _, node := range w.cluster.Nodes {
			files, err := os.ReadDir(filepath.Join(node.Dir, "snapshots"))
			switch {
			case err != nil:
				return err
			case len(files) == 1 && settled[node] == "":
				settled[node] = files[0].Name()
			case len(files) != 1 || files[0].Name() != settled[node]:
				w.snapshotUntil.Store(int64(now + snapshotAftermath))
				if len(files) == 1 {
					settled[node], snapshotted[node] = files[0].Name(), true
				}
			}
		}
		memory, err := servers.Largest(w.cluster.Nodes, (*servers.Process).Memory)
		if err != nil {
			return err
		}
		s := sample{at: now, memory: memory, snapshotting: int64(now) < w.snapshotUntil.Load()}
		w.samples = append(w.samples, s)
		if len(snapshotted) == len(w.cluster.Nodes) && !s.snapshotting {
			w.allSnapshotted.Store(true)
		}
	}
	return nil
}

// snapshots returns the periods in which any node was busy with a snapshot.
func (w *watch) snapshots() (periods []period) {
	var last sample
	for _, s := range w.samples {
		if s.snapshotting && !last.snapshotting {
			periods = append(periods, period{from: last.at})
		}
		if s.snapshotting {
			periods[len(periods)-1].to = s.at
		}
		last = s
	}
	return periods
}

func (w *watch) longestWait(p period) (longest time.Duration) {
	for _, wait := range w.waits {
		if wait.to > p.from && wait.from < p.to {
			longest = max(longest, wait.to-wait.from)
		}
	}
	return longest
}

func (w *watch) mostMemory(p period) (most int64) {
	for _, s := range w.samples {
		if p.from <= s.at && s.at <= p.to {
			most = max(most, s.memory)
		}
	}
	return most
}
