package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/client"
)

func init() {
	register(suite{
		name: "next", order: 60, title: "The Go client's `Next`", run: runNext,
		method: "A turn takes 50 million values from one `Counter` on a three-node cluster, refills included, or from one `atomic.Int64`. " +
			"Both store each value, for the duplicate check. A turn that is not timed comes first, so that the blocks have grown to the demand.",
	})
}

const (
	perValue        report.Metric = "ns a value"
	valuesPerSecond report.Metric = "Values/s"
)

// A filler puts a new value into each element.
type filler func(values []int64) error

func runNext(l *lab) error {
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err != nil {
		return err
	}
	ticketd, err := connect(cluster)
	if err != nil {
		return err
	}
	defer ticketd.Close()

	next := l.takeFrom(ticketd.Counter("orders"))
	var bare struct {
		_ [128]byte // a cache line to itself, as the Counter's has
		atomic.Int64
		_ [128]byte
	}
	add := func(values []int64) error {
		for i := range values {
			values[i] = bare.Add(1)
		}
		return nil
	}

	values := make([]int64, 50_000_000)
	if l.smoke {
		values = values[:len(values)/10]
	}
	for _, setting := range []struct {
		name       string
		goroutines int
	}{{"alone", 1}, {"in 8 goroutines", 8}} {
		ours := filling("`Next`, "+setting.name, values, setting.goroutines, next)
		theirs := filling("An atomic add, "+setting.name, values, setting.goroutines, add)
		if err := l.inTurns(ours, theirs); err != nil {
			return err
		}
		l.AtMost("Time of `Next` against an atomic add, "+setting.name, 3, ours.Of(perValue), theirs.Of(perValue))
	}
	return nil
}

// connect returns a Go client of three nodes.
func connect(cluster *servers.Ticketd) (*client.Client, error) {
	return client.New([]string{cluster.URL(0), cluster.URL(1), cluster.URL(2)})
}

func (l *lab) takeFrom(counter *client.Counter) filler {
	return func(values []int64) (err error) {
		for i := range values {
			values[i], err = counter.Next(l.ctx)
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// filling returns a contender whose turn is to fill values.
func filling(name string, values []int64, goroutines int, fill filler) *contender {
	var ledger load.Ledger
	fillAll := func() error {
		var all sync.WaitGroup
		errs := make([]error, goroutines)
		for i := range goroutines {
			all.Go(func() { errs[i] = fill(values[i*len(values)/goroutines : (i+1)*len(values)/goroutines]) })
		}
		all.Wait()
		return errors.Join(errs...)
	}
	return newContender(name, nil, func(row *report.Row) error {
		if err := fillAll(); err != nil {
			return err
		}
		began := time.Now()
		if err := fillAll(); err != nil {
			return err
		}
		took := time.Since(began)
		row.Add(perValue, float64(took)/float64(len(values)))
		row.Add(valuesPerSecond, float64(len(values))/took.Seconds())
		span, err := distinct(values)
		if err != nil {
			return err
		}
		return ledger.Add(span)
	})
}

// distinct checks values that lie close together, and returns the span that
// holds them. They are too many to sort.
func distinct(values []int64) (load.Span, error) {
	span := load.Span{First: slices.Min(values), Last: slices.Max(values)}
	seen := make([]uint64, (span.Last-span.First)/64+1)
	for _, value := range values {
		word, bit := &seen[(value-span.First)/64], uint64(1)<<((value-span.First)%64)
		if *word&bit != 0 {
			return span, fmt.Errorf("the value %d was issued twice", value)
		}
		*word |= bit
	}
	return span, nil
}
