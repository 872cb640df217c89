package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

const archiveMS report.Metric = "`/v1/archive`, ms"

// useEachOnce is the part of the growth suite that fills a node with generators. It has one round.
func (l *lab) useEachOnce() error {
	count := 100_000
	if l.smoke {
		count /= 100
	}
	var rows []*report.Row
	for _, kind := range []struct{ noun, route, draw string }{{"code spaces", "codespaces", "codes"}, {"snowflakes", "snowflakes", "ids"}} {
		archive, err := l.TempDir("archive")
		if err != nil {
			return err
		}
		node, err := l.nodeWith(holding{}, 0, servers.TicketdConfig{Flags: []string{"--archive", archive}})
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s %s, each used once", report.Number(float64(count)), kind.noun)
		c := newContender(name, node, func(row *report.Row) error { return useOnce(row, node, count, kind.route, kind.draw) })
		if err := l.takeTurn(c, 1); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		l.Reset()
		rows = append(rows, &c.Row)
		l.Under("The node's memory with "+name+", in MB", 500, c.Of(memoryMB))
		l.Under("The slowest `/v1/archive` then, in ms", 100, c.Of(archiveMS))
	}
	l.Tables = append(l.Tables, rows)
	return nil
}

func useOnce(row *report.Row, node *servers.Ticketd, count int, kind, draw string) error {
	peakMemory := watchMemory(node.Nodes[0])
	err := inParallel(count, func(i int) error { return node.Create(kind+"/"+tenantName(i), "") })
	if err == nil {
		err = inParallel(count, func(i int) error {
			_, err := node.Call(0, http.MethodPost, "/v1/"+kind+"/"+tenantName(i)+"/"+draw, "")
			return err
		})
	}
	var slowest time.Duration
	for i := 0; err == nil && i < 10; i++ {
		began := time.Now()
		_, err = node.Call(0, http.MethodGet, "/v1/archive", "")
		slowest = max(slowest, time.Since(began))
	}
	cpu, cpuErr := node.Nodes[0].CPU()
	row.Add(memoryMB, megabytes(peakMemory()))
	row.Add(nodeCPU, milliseconds(cpu))
	row.Add(archiveMS, milliseconds(slowest))
	return errors.Join(err, cpuErr)
}

// watchMemory samples a process's resident set until peak is called.
func watchMemory(p *servers.Process) (peak func() int64) {
	stop, result := make(chan struct{}), make(chan int64)
	go func() {
		var largest int64
		for {
			memory, _ := p.Memory() // if it has ended, the requests fail
			largest = max(largest, memory)
			select {
			case <-time.After(50 * time.Millisecond):
			case <-stop:
				result <- largest
				return
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-result
	}
}

// inParallel has many clients share the calls of do, from 0 up to count. The first failure ends them all.
func inParallel(count int, do func(i int) error) error {
	var taken atomic.Int64
	var clients sync.WaitGroup
	errs := make([]error, fullLoad)
	for client := range errs {
		clients.Go(func() {
			for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
				errs[client] = do(i - 1)
				if errs[client] != nil {
					taken.Store(int64(count))
					return
				}
			}
		})
	}
	clients.Wait()
	return cmp.Or(errs...)
}
