package main

import (
	"bytes"
	"fmt"
	"net/http"
	"syscall"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "archive", order: 45, title: "With an archive", run: runArchive,
		method: "Two clusters of three nodes take turns. One has an archive, in a directory on the nodes' own disk, with the default headroom. " +
			"First 64 clients take blocks of 1,000 from one counter. Then eight ask the followers while the leader is killed, for two more rounds. " +
			"The pause is the longest time in which none of them is answered.",
	})
}

// samePause is how much longer a pause may be and count as the same. It is a few milliseconds, and varies from round to round.
const samePause = 1.25

func runArchive(l *lab) error {
	dir, err := l.TempDir("archive")
	if err != nil {
		return err
	}
	with, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3, Flags: []string{"--archive", dir}}, "plain", "keyed", "failover")
	if err != nil {
		return err
	}
	without, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "plain", "keyed", "failover")
	if err != nil {
		return err
	}

	plainOn := l.underLoad("Archive", with, fullLoad, blocks(with, "plain"))
	plainOff := l.underLoad("No archive", without, fullLoad, blocks(without, "plain"))
	keyedOn := l.underLoad("Archive, idempotency keys", with, fullLoad, keyedBlocks(with, "keyed"))
	keyedOff := l.underLoad("No archive, idempotency keys", without, fullLoad, keyedBlocks(without, "keyed"))
	if err := l.inTurns(plainOn, plainOff, keyedOn, keyedOff); err != nil {
		return err
	}
	l.AtLeast("Blocks/s with an archive, against none", 0.95, plainOn.Of(rate), plainOff.Of(rate))
	l.AtLeast("Blocks/s with an archive and idempotency keys, against no archive", 0.95, keyedOn.Of(rate), keyedOff.Of(rate))

	if !l.smoke {
		l.rounds += 2
	}
	killedOn, killedOff := l.killingLeaders("Archive, leader killed", with), l.killingLeaders("No archive, leader killed", without)
	if err := l.inTurns(killedOn, killedOff); err != nil {
		return err
	}
	// A cluster that had not used its archive would meet every target.
	status, err := with.Call(0, http.MethodGet, "/v1/archive", "")
	if err != nil {
		return err
	}
	if !bytes.Contains(status, []byte(`"state":"enabled"`)) {
		return fmt.Errorf("the archive is not enabled: %s", status)
	}
	l.AtMost("Pause after `kill -9` of the leader with an archive, against none", samePause, killedOn.Of(pauseMS), killedOff.Of(pauseMS))
	l.None("Requests that fail on the surviving nodes, with an archive", killedOn.Of(failed))
	return nil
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
