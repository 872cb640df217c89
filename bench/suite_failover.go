package main

import (
	"cmp"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "failover", order: 40, title: "Losing the leader", run: runFailover,
		method: "Eight clients ask the followers while the leader is killed (`SIGKILL`) or hangs (`SIGSTOP`). " +
			"The pause is the longest time in which none of them is answered. This suite runs two more rounds than the others. " +
			"Both services keep their default election timeouts: 300 ms for ticketd and 1 s for etcd. " +
			"etcd leaves a request that it forwarded to a lost leader waiting for seconds, so its clients give up after 50 ms and ask again. " +
			"Those retries are not counted as failures.",
	})
}

const (
	pauseMS report.Metric = "Pause, ms"

	failoverClients = 8
	etcdPatience    = 50 * time.Millisecond
	steadyTime      = 500 * time.Millisecond // of load before the fault, and after the election
	electionLimit   = 30 * time.Second
)

func runFailover(l *lab) error {
	etcd, err := l.Etcd()
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err != nil {
		return err
	}
	if !l.smoke {
		l.rounds += 2 // election timers are random
	}

	var ourValues, theirValues load.Ledger
	ours := func(name string, signal syscall.Signal) *contender {
		return newContender(name, nil, func(row *report.Row) error {
			log, err := l.loseLeader(row, cluster, signal, blocks(cluster, "orders"))
			if err != nil {
				return err
			}
			row.Add(failed, float64(len(log.Failures)))
			return ourValues.Add(log.Spans...)
		})
	}
	theirs := func(name string, signal syscall.Signal) *contender {
		return newContender(name, nil, func(row *report.Row) error {
			log, err := l.loseLeader(row, etcd, signal, func(node int) (load.Client, error) { return etcd.Put(node, etcdPatience), nil })
			if err != nil {
				return err
			}
			return theirValues.Add(log.Spans...)
		})
	}
	killed, etcdKilled := ours("ticketd, killed", syscall.SIGKILL), theirs("etcd, killed", syscall.SIGKILL)
	hung, etcdHung := ours("ticketd, hung", syscall.SIGSTOP), theirs("etcd, hung", syscall.SIGSTOP)
	if err := l.inTurns(killed, etcdKilled, hung, etcdHung); err != nil {
		return err
	}
	l.AtMost("Pause after `kill -9` of the leader, against etcd's", 0.05, killed.Of(pauseMS), etcdKilled.Of(pauseMS))
	l.AtMost("Pause when the leader hangs, against etcd's", 0.5, hung.Of(pauseMS), etcdHung.Of(pauseMS))
	l.Headline("Pause when the leader is killed, ms (lower is better)", killed.Of(pauseMS), "etcd", etcdKilled.Of(pauseMS))
	l.Headline("Pause when the leader hangs, ms (lower is better)", hung.Of(pauseMS), "etcd", etcdHung.Of(pauseMS))
	l.None("Requests that fail on the surviving nodes", killed.Of(failed), hung.Of(failed))
	return nil
}

// loseLeader signals the leader under load, notes the pause, and mends the cluster.
func (l *lab) loseLeader(row *report.Row, cluster replicated, signal syscall.Signal, dial load.Dialer) (*load.Log, error) {
	leader, followers, err := roles(cluster)
	if err != nil {
		return nil, err
	}
	victim := cluster.Processes()[leader]
	run, err := load.Start(failoverClients, atFollowers(cluster, dial))
	if err != nil {
		return nil, err
	}
	err = l.sleep(steadyTime)
	from := run.Now()
	err = cmp.Or(err, victim.Signal(signal), l.awaitLeader(cluster, followers), l.sleep(steadyTime))
	to := run.Now()
	log := run.Stop()
	if err != nil {
		return nil, err
	}
	if len(log.Latencies(to-steadyTime/2, to)) == 0 {
		return nil, errors.New("there is a new leader, but requests are still not answered")
	}
	row.Add(pauseMS, milliseconds(log.LongestPause(from, to)))

	if signal == syscall.SIGSTOP {
		err = victim.Signal(syscall.SIGCONT)
	} else {
		victim.Stop()
		err = victim.Start()
	}
	if err != nil {
		return nil, err
	}
	return log, cluster.AwaitHealthy()
}

func (l *lab) awaitLeader(cluster replicated, among []int) error {
	for deadline := time.Now().Add(electionLimit); time.Now().Before(deadline); {
		if err := l.sleep(100 * time.Millisecond); err != nil || slices.ContainsFunc(among, cluster.Leads) {
			return err
		}
	}
	return errors.New("no new leader was elected")
}
