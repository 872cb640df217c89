package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

const (
	fullLoad = 64 // clients
	// rest lets a server finish its background work before the next one's turn.
	rest = 300 * time.Millisecond
)

// The metrics of a load.
const (
	rate     report.Metric = "Requests/s"
	p50      report.Metric = "p50, ms"
	p99      report.Metric = "p99, ms"
	ownShare report.Metric = "Load generator's CPU, %"
	memoryMB report.Metric = "Memory, MB"
	failed   report.Metric = "Failed requests"
)

// A lab is what a suite works with: a host to start servers on, which are
// stopped for it, and the report in which it sets its targets.
type lab struct {
	*servers.Host
	*report.Report
	options
	ctx context.Context
}

// A contender is one row of a table. Its turn adds one value to each metric.
type contender struct {
	report.Row
	turn     func(*report.Row) error
	profiled *servers.Ticketd // the cluster that it exercises, or nil for a peer
}

func newContender(name string, profiled *servers.Ticketd, turn func(*report.Row) error) *contender {
	return &contender{Row: report.Row{Name: name}, turn: turn, profiled: profiled}
}

// inTurns measures the contenders one at a time, round after round, and adds
// their table to the report. Each round starts with another of them.
func (l *lab) inTurns(contenders ...*contender) error {
	for round := range l.rounds {
		for i := range contenders {
			c := contenders[(round+i)%len(contenders)]
			if err := l.takeTurn(c, round+1); err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
		}
	}
	var rows []*report.Row
	for _, c := range contenders {
		rows = append(rows, &c.Row)
	}
	l.Tables = append(l.Tables, rows)
	return nil
}

var punctuation = regexp.MustCompile(`\W+`)

func (l *lab) takeTurn(c *contender, round int) error {
	runtime.GC()
	profile := l.profileDir != "" && c.profiled != nil
	if profile {
		name := strings.Trim(punctuation.ReplaceAllString(c.Name, "-"), "-")
		c.profiled.StartProfiles(filepath.Join(l.profileDir, fmt.Sprintf("%s.%s.%d", l.Suite, name, round)))
	}
	err := c.turn(&c.Row)
	if profile {
		c.profiled.StopProfiles()
	}
	if err != nil {
		return err
	}
	first := c.Series[0]
	fmt.Fprintf(os.Stderr, "%s: round %d: %s: %.6g (%s)\n", l.Suite, round, c.Name, first.Rounds[len(first.Rounds)-1], first.Metric)
	return l.sleep(rest)
}

// underLoad returns a contender whose turn is a load of so many clients. A
// failed request, or a value seen twice in any of its turns, fails the suite.
func (l *lab) underLoad(name string, profiled *servers.Ticketd, clients int, dial load.Dialer) *contender {
	var ledger load.Ledger
	return newContender(name, profiled, func(row *report.Row) error {
		run, err := load.Start(clients, dial)
		if err != nil {
			return err
		}
		warmUp := l.sleep(l.turn / 6)
		from, cpuBefore := run.Now(), ownCPU()
		interrupted := l.sleep(l.turn)
		to, cpu := run.Now(), ownCPU()-cpuBefore
		log := run.Stop()
		if err := cmp.Or(warmUp, interrupted, ledger.Add(log.Spans...), log.Err()); err != nil {
			return err
		}
		if err := addSpeed(row, log, from, to); err != nil {
			return err
		}
		row.Add(ownShare, 100*cpu.Seconds()/(to-from).Seconds()/float64(runtime.NumCPU()))
		return nil
	})
}

// addSpeed notes the rate and latency of the answers between two times.
func addSpeed(row *report.Row, log *load.Log, from, to time.Duration) error {
	took := log.Latencies(from, to)
	if len(took) == 0 {
		return errors.Join(errors.New("no request was answered"), log.Err())
	}
	row.Add(rate, float64(len(took))/(to-from).Seconds())
	row.Add(p50, milliseconds(load.Percentile(took, 50)))
	row.Add(p99, milliseconds(load.Percentile(took, 99)))
	return nil
}

func (l *lab) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }
