package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "clients", order: 65, title: "The Python and TypeScript counters", run: runClients, onDemand: true,
		method: "One caller takes IDs one after another: from a counter on a three-node cluster, refills included, or with `INCR` from one " +
			"Redis that keeps nothing on disk. In the second table the leader is killed (`SIGKILL`) or hangs (`SIGSTOP`) meanwhile. " +
			"There a block has at most 1,000 IDs, so that the counter has no reserve to hide the failover behind.",
	})
}

const (
	idRate      report.Metric = "IDs/s"
	longestWait report.Metric = "Longest wait, ms"

	smallBlock = 1000
	faultTurn  = 2 * time.Second
)

// A drawer is one of the programs in bench/clients, with what runs it.
type drawer struct{ interpreter, script string }

// drawn is what such a program prints.
type drawn struct {
	First, Last  int64
	Rate, Failed float64
	LongestMS    float64 `json:"longest_ms"`
}

func runClients(l *lab) error {
	dir, err := l.installClients()
	if err != nil {
		return err
	}
	redis, err := l.redisInMemory()
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err == nil {
		err = cluster.Create("sequences/small", fmt.Sprintf(`{"max_block": %d}`, smallBlock))
	}
	if err != nil {
		return err
	}
	inApp := func(path string) string { return filepath.Join(dir, "app", path) }
	python, node := drawer{inApp("venv/bin/python"), inApp("draw.py")}, drawer{"node", inApp("draw.mjs")}
	withRedisPy := drawer{filepath.Join(dir, "python/bin/python"), python.script}
	speeds := []*contender{
		l.drawing("Python, `Counter.next`", python, "counter", nodeURLs(cluster)), l.drawing("Python, redis-py", withRedisPy, "incr", redis),
		l.drawing("TypeScript, `Counter.next`", node, "counter", nodeURLs(cluster)), l.drawing("TypeScript, ioredis", node, "incr", redis),
	}
	faults := []*contender{
		l.drawingThrough("Python, killed", python, cluster, syscall.SIGKILL), l.drawingThrough("Python, hung", python, cluster, syscall.SIGSTOP),
		l.drawingThrough("TypeScript, killed", node, cluster, syscall.SIGKILL), l.drawingThrough("TypeScript, hung", node, cluster, syscall.SIGSTOP),
	}
	if err := l.inTurns(speeds...); err != nil {
		return err
	}
	if err := l.inTurns(faults...); err != nil {
		return err
	}
	for i, language := range []string{"Python", "TypeScript"} {
		l.AtLeast("IDs/s of the "+language+" counter against `INCR`", 50, speeds[2*i].Of(idRate), speeds[2*i+1].Of(idRate))
		l.None("Calls of the "+language+" counter that fail when the leader is lost", faults[2*i].Of(failed), faults[2*i+1].Of(failed))
	}
	return nil
}

// installClients returns a directory of scripts/clients.sh that also has ioredis and the programs.
func (l *lab) installClients() (dir string, err error) {
	if dir, err = l.TempDir("clients"); err != nil {
		return "", err
	}
	if _, err := l.Run("../scripts/clients.sh", dir, "tools", "package"); err != nil {
		return "", err
	}
	app := filepath.Join(dir, "app")
	if _, err := l.Run("npm", "install", "--no-audit", "--prefix", app, "ioredis@5"); err != nil {
		return "", err
	}
	return dir, os.CopyFS(app, os.DirFS("clients"))
}

func (l *lab) redisInMemory() (addr string, err error) {
	cli, err := servers.Find("redis-cli", "redis")
	if err != nil {
		return "", err
	}
	if addr, err = l.Redis(); err != nil {
		return "", err
	}
	if out, err := l.Run(cli, "-u", "redis://"+addr, "CONFIG", "SET", "appendonly", "no"); out != "OK" {
		return "", errors.Join(fmt.Errorf("CONFIG SET gave %q", out), err)
	}
	return addr, nil
}

func nodeURLs(cluster *servers.Ticketd) string {
	return strings.Join([]string{cluster.URL(0), cluster.URL(1), cluster.URL(2)}, ",")
}

// draw runs the program, which checks that its IDs rise, and holds them against the ledger.
func (l *lab) draw(d drawer, ledger *load.Ledger, mode, addrs, sequence string, turn time.Duration) (result drawn, err error) {
	out, err := l.Run(d.interpreter, d.script, mode, addrs, sequence, fmt.Sprint(turn.Seconds()))
	if err == nil {
		err = json.Unmarshal([]byte(out), &result)
	}
	return result, cmp.Or(err, ledger.Add(load.Span{First: result.First, Last: result.Last}))
}

func (l *lab) drawing(name string, d drawer, mode, addrs string) *contender {
	var ledger load.Ledger
	return newContender(name, nil, func(row *report.Row) error {
		result, err := l.draw(d, &ledger, mode, addrs, "orders", l.turn)
		if err == nil && result.Failed > 0 {
			err = fmt.Errorf("%g calls failed", result.Failed)
		}
		row.Add(idRate, result.Rate)
		return err
	})
}

// drawingThrough returns a contender whose turn loses the leader.
func (l *lab) drawingThrough(name string, d drawer, cluster *servers.Ticketd, signal syscall.Signal) *contender {
	var ledger load.Ledger
	return newContender(name, nil, func(row *report.Row) error {
		leader, followers, err := roles(cluster)
		if err != nil {
			return err
		}
		victim := cluster.Nodes[leader]
		var usedAtFault int64
		signalled := make(chan error, 1)
		go func() {
			var err error
			usedAtFault, err = l.awaitDrawing(cluster, followers[0])
			signalled <- cmp.Or(err, victim.Signal(signal))
		}()
		result, err := l.draw(d, &ledger, "counter", nodeURLs(cluster), "small", faultTurn)
		if err := cmp.Or(err, <-signalled); err != nil {
			return err
		}
		if result.First > usedAtFault || result.Last < usedAtFault+10*smallBlock && result.Failed == 0 {
			return errors.New("the leader was not lost while the program was measuring")
		}
		row.Add(failed, result.Failed)
		row.Add(longestWait, result.LongestMS)

		if signal == syscall.SIGSTOP {
			err = victim.Signal(syscall.SIGCONT)
		} else {
			victim.Stop()
			err = victim.Start()
		}
		return cmp.Or(err, cluster.AwaitHealthy())
	})
}

// awaitDrawing returns how much of the small sequence is used, once a program is past its warm-up.
func (l *lab) awaitDrawing(cluster *servers.Ticketd, node int) (int64, error) {
	used := func() (int64, error) {
		var sequence struct {
			Used int64 `json:"used,string"`
		}
		body, err := cluster.Call(node, http.MethodGet, "/v1/sequences/small", "")
		err = cmp.Or(err, json.Unmarshal(body, &sequence))
		return sequence.Used, err
	}
	before, err := used()
	for now, deadline := before, time.Now().Add(electionLimit); err == nil && now == before; now, err = used() {
		if l.sleep(10*time.Millisecond) != nil || time.Now().After(deadline) {
			return 0, errors.New("the program took no IDs")
		}
	}
	if err := cmp.Or(err, l.sleep(faultTurn/3)); err != nil {
		return 0, err
	}
	return used()
}
