package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "redis", order: 30, title: "Under redis-benchmark", run: runRedis,
		method: "`redis-benchmark -c 64 INCRBY orders 1000` at ticketd's leader, at one Redis with `appendfsync always`, " +
			"and at a Go server that does nothing: it answers each command with a constant. " +
			"The tool does not show the replies, so the check here is that a counter moved by at least 1,000 for every request. " +
			"The time of a sync is the median of 200 small appends to a file beside the servers' data, after each of Redis's turns.",
	})
}

func runRedis(l *lab) error {
	var tools redisTools
	var err error
	if tools.benchmark, err = servers.Find("redis-benchmark", "redis"); err != nil {
		return err
	}
	if tools.cli, err = servers.Find("redis-cli", "redis"); err != nil {
		return err
	}
	redisAddr, err := l.Redis()
	if err != nil {
		return err
	}
	emptyAddr, err := l.EmptyRedis()
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err != nil {
		return err
	}
	for _, target := range []struct {
		depth    int
		headline string
	}{{1, "`INCRBY`/s at the leader"}, {16, "The same in pipelines of 16"}} {
		depth := target.depth
		ours := newContender(fmt.Sprintf("ticketd, 3 nodes, `-P %d`", depth), cluster, func(row *report.Row) error {
			leader, _, err := roles(cluster)
			if err != nil {
				return err
			}
			return redisTurn(l, row, tools.measureCounter, cluster.RESPAddrs[leader], depth)
		})
		theirs := newContender(fmt.Sprintf("Redis, not replicated, `-P %d`", depth), nil, func(row *report.Row) error {
			return errors.Join(redisTurn(l, row, tools.measureCounter, redisAddr, depth), l.addSyncTime(row))
		})
		empty := newContender(fmt.Sprintf("A Go server that does nothing, `-P %d`", depth), nil, func(row *report.Row) error {
			return redisTurn(l, row, tools.measure, emptyAddr, depth)
		})
		if err := l.inTurns(ours, empty, theirs); err != nil {
			return err
		}
		l.AtLeast(fmt.Sprintf("`INCRBY`/s with `-P %d` against a Go server that does nothing", depth), 0.9, ours.Of(rate), empty.Of(rate))
		l.Headline(target.headline, ours.Of(rate), "One Redis that syncs every write", theirs.Of(rate))
	}
	return nil
}

// addSyncTime notes how long the disk takes to sync, which Redis's rate depends on.
func (l *lab) addSyncTime(row *report.Row) error {
	dir, err := l.TempDir("sync")
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer file.Close()
	var took report.Series
	for range 200 {
		start := time.Now()
		_, err := file.Write(make([]byte, 1024))
		if err = errors.Join(err, file.Sync()); err != nil {
			return err
		}
		took.Rounds = append(took.Rounds, milliseconds(time.Since(start)))
	}
	row.Add("A sync, ms", took.Median())
	return nil
}

// redisTools holds the paths of Redis's programs.
type redisTools struct{ benchmark, cli string }

// A redisMeasure sends requests in pipelines of depth, and returns redis-benchmark's figures by the names of its CSV columns.
type redisMeasure func(l *lab, addr string, depth, requests int) (map[string]float64, error)

// redisTurn warms up, and learns from that how many requests fill a turn.
func redisTurn(l *lab, row *report.Row, measure redisMeasure, addr string, depth int) error {
	warmUp, err := measure(l, addr, depth, 20_000*depth)
	if err != nil {
		return err
	}
	pipelines := max(int(warmUp["rps"]*l.turn.Seconds())/depth, 1)
	figures, err := measure(l, addr, depth, pipelines*depth)
	if err != nil {
		return err
	}
	row.Add(rate, figures["rps"])
	row.Add(p50, figures["p50_latency_ms"])
	row.Add(p99, figures["p99_latency_ms"])
	return nil
}

// measureCounter is measure for a server that counts. It checks that the counter has moved.
func (t redisTools) measureCounter(l *lab, addr string, depth, requests int) (map[string]float64, error) {
	before, err := t.counter(l, addr)
	if err != nil {
		return nil, err
	}
	figures, err := t.measure(l, addr, depth, requests)
	if err != nil {
		return nil, err
	}
	after, err := t.counter(l, addr)
	if err != nil {
		return nil, err
	}
	if after-before < int64(requests)*blockSize {
		return nil, fmt.Errorf("%d requests moved the counter by only %d", requests, after-before)
	}
	return figures, nil
}

func (t redisTools) measure(l *lab, addr string, depth, requests int) (map[string]float64, error) {
	host, port, _ := net.SplitHostPort(addr)
	out, err := l.Run(t.benchmark, "-h", host, "-p", port, "--csv", "-c", strconv.Itoa(fullLoad), "-P", strconv.Itoa(depth),
		"-n", strconv.Itoa(requests), "INCRBY", "orders", strconv.Itoa(blockSize))
	if err != nil {
		return nil, err
	}
	records, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if err != nil || len(records) != 2 {
		return nil, fmt.Errorf("cannot read redis-benchmark's output (it must be 6.2 or later): %q", out)
	}
	figures := map[string]float64{}
	for i := 1; i < len(records[0]); i++ {
		if figures[records[0][i]], err = strconv.ParseFloat(records[1][i], 64); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

func (t redisTools) counter(l *lab, addr string) (int64, error) {
	out, err := l.Run(t.cli, "-u", "redis://"+addr, "GET", "orders")
	if err != nil || out == "" {
		return 0, err
	}
	return strconv.ParseInt(out, 10, 64)
}
