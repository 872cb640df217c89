package main

import (
	"encoding/csv"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "redis", order: 30, title: "Under redis-benchmark", run: runRedis,
		method: "`redis-benchmark -c 64 INCRBY orders 1000` at ticketd's leader, and at one Redis with `appendfsync always`. " +
			"The tool does not show the replies, so the check here is that the counter moved by at least 1,000 for every request.",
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
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err != nil {
		return err
	}
	for _, depth := range []int{1, 16} {
		ours := newContender(fmt.Sprintf("ticketd, 3 nodes, `-P %d`", depth), cluster, func(row *report.Row) error {
			leader, _, err := roles(cluster)
			if err != nil {
				return err
			}
			return tools.turn(l, row, cluster.RESPAddrs[leader], depth)
		})
		theirs := newContender(fmt.Sprintf("Redis, not replicated, `-P %d`", depth), nil, func(row *report.Row) error {
			return tools.turn(l, row, redisAddr, depth)
		})
		if err := l.inTurns(ours, theirs); err != nil {
			return err
		}
		l.AtLeast(fmt.Sprintf("`INCRBY`/s with `-P %d` against Redis", depth), 1, ours.Of(rate), theirs.Of(rate))
	}
	return nil
}

// redisTools holds the paths of Redis's programs.
type redisTools struct{ benchmark, cli string }

// turn warms up, and learns from that how many requests fill a turn.
func (t redisTools) turn(l *lab, row *report.Row, addr string, depth int) error {
	warmUp, err := t.measure(l, addr, depth, 20_000*depth)
	if err != nil {
		return err
	}
	figures, err := t.measure(l, addr, depth, int(warmUp["rps"]*l.turn.Seconds()))
	if err != nil {
		return err
	}
	row.Add(rate, figures["rps"])
	row.Add(p50, figures["p50_latency_ms"])
	row.Add(p99, figures["p99_latency_ms"])
	return nil
}

// measure returns redis-benchmark's figures by the names of its CSV columns.
func (t redisTools) measure(l *lab, addr string, depth, requests int) (map[string]float64, error) {
	requests = max(requests/depth, 1) * depth
	before, err := t.counter(l, addr)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	out, err := l.Run(t.benchmark, "-h", host, "-p", port, "--csv", "-c", strconv.Itoa(fullLoad), "-P", strconv.Itoa(depth),
		"-n", strconv.Itoa(requests), "INCRBY", "orders", strconv.Itoa(blockSize))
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
