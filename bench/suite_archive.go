package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "archive", order: 45, title: "With an archive", run: runArchive,
		method: "Two clusters of three nodes take turns. One has an archive, in a directory on the nodes' own disk. " +
			"First 64 clients take blocks of 1,000, single IDs, codes, and numbers from a ledger. Then eight ask the followers while the " +
			"leader is killed, for two more rounds. The pause is the longest time in which none of them is answered. " +
			"Last, clients take numbers from a ledger whose archive is a stand-in for S3, which answers each call after 30 ms.",
	})
}

const (
	// samePause is how much longer a pause may be and count as the same. It is a few milliseconds, and varies from round to round.
	samePause = 1.25

	storeWrites report.Metric = "Writes to the store/s"
	storeReads  report.Metric = "Reads of the store/s"
)

func runArchive(l *lab) error {
	dir, err := l.TempDir("archive")
	if err != nil {
		return err
	}
	with, err := l.startForArchive(servers.TicketdConfig{Nodes: 3, Flags: []string{"--archive", dir}})
	if err != nil {
		return err
	}
	without, err := l.startForArchive(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	if err := l.compareLoads(with, without); err != nil {
		return err
	}
	if err := l.comparePauses(with, without); err != nil {
		return err
	}
	if err := checkEnabled(with); err != nil {
		return err
	}
	l.Reset()
	return l.measureSlowStore()
}

func (l *lab) startForArchive(config servers.TicketdConfig) (*servers.Ticketd, error) {
	cluster, err := l.startWithSequences(config, "plain", "keyed", "single", "failover")
	if err != nil {
		return nil, err
	}
	return cluster, errors.Join(cluster.Create("codespaces/links", ""), cluster.Create("sequences/invoices", `{"ledger": true}`))
}

// checkEnabled is needed because a cluster that had not used its archive would meet every target.
func checkEnabled(cluster *servers.Ticketd) error {
	status, err := cluster.Call(0, http.MethodGet, "/v1/archive", "")
	if err == nil && !bytes.Contains(status, []byte(`"state":"enabled"`)) {
		return fmt.Errorf("the archive is not enabled: %s", status)
	}
	return err
}

func invoices(cluster *servers.Ticketd) load.Dialer {
	return keyedPosts(cluster, blocksPath("invoices"), "")
}

func (l *lab) compareLoads(with, without *servers.Ticketd) error {
	for _, c := range []struct {
		what   string
		target float64
		dial   func(*servers.Ticketd) load.Dialer
	}{
		{"Blocks", 0.95, func(c *servers.Ticketd) load.Dialer { return blocks(c, "plain") }},
		{"Blocks with idempotency keys", 0.95, func(c *servers.Ticketd) load.Dialer { return keyedBlocks(c, "keyed") }},
		{"IDs", 0.95, func(c *servers.Ticketd) load.Dialer { return c.Post("/v1/sequences/single/ids", "", load.ReadID) }},
		{"Codes", 0.95, func(c *servers.Ticketd) load.Dialer { return c.Post(codesPath("links"), "", load.ReadCode) }},
		{"Ledger grants", 0.6, invoices},
	} {
		on := l.underLoad(c.what+", archive", with, fullLoad, c.dial(with))
		off := l.underLoad(c.what+", no archive", without, fullLoad, c.dial(without))
		if err := l.inTurns(on, off); err != nil {
			return err
		}
		l.AtLeast(c.what+" a second with an archive, against none", c.target, on.Of(rate), off.Of(rate))
	}
	return nil
}

func (l *lab) comparePauses(with, without *servers.Ticketd) error {
	if !l.smoke {
		l.rounds += 2
		defer func() { l.rounds -= 2 }()
	}
	killedOn, killedOff := l.killingLeaders("Archive, leader killed", with), l.killingLeaders("No archive, leader killed", without)
	if err := l.inTurns(killedOn, killedOff); err != nil {
		return err
	}
	l.AtMost("Pause after `kill -9` of the leader with an archive, against none", samePause, killedOn.Of(pauseMS), killedOff.Of(pauseMS))
	l.None("Requests that fail on the surviving nodes, with an archive", killedOn.Of(failed))
	return nil
}

func (l *lab) measureSlowStore() error {
	bucket, err := l.SlowBucket(30 * time.Millisecond)
	if err != nil {
		return err
	}
	cluster, err := l.startForArchive(servers.TicketdConfig{Nodes: 3, Flags: []string{"--archive", bucket.URL}, Env: bucket.Env})
	if err != nil {
		return err
	}
	counting := func(name string, clients int) *contender {
		loaded := l.underLoad("", nil, clients, invoices(cluster))
		return newContender(name, cluster, func(row *report.Row) error {
			began, writes, reads := time.Now(), bucket.Writes.Load(), bucket.Reads.Load()
			err := loaded.turn(row)
			row.Add(storeWrites, float64(bucket.Writes.Load()-writes)/time.Since(began).Seconds())
			row.Add(storeReads, float64(bucket.Reads.Load()-reads)/time.Since(began).Seconds())
			return err
		})
	}
	lone, crowd := counting("A ledger on a slow store, one client", 1), counting("A ledger on a slow store, 256 clients", 256)
	if err := l.inTurns(lone, crowd); err != nil {
		return err
	}
	l.Under("A lone invoice with 30 ms for each call to the store, p50 in ms", 100, lone.Of(p50))
	l.Over("Invoices a second from 256 clients, with that store", 2000, crowd.Of(rate))
	return checkEnabled(cluster)
}

func (l *lab) killingLeaders(name string, cluster *servers.Ticketd) *contender {
	var values load.Ledger
	return newContender(name, nil, func(row *report.Row) error {
		log, err := l.loseLeader(row, cluster, syscall.SIGKILL, blocks(cluster, "failover"))
		if err != nil {
			return err
		}
		row.Add(failed, float64(len(log.Failures)))
		return values.Add(log.Spans...)
	})
}
