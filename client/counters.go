package client

import (
	"sync"
	"sync/atomic"
	"time"
)

// maxCounters is how many Counters a client keeps, and as many generators as a cluster holds by default.
// For a further name, each call returns a new Counter.
const maxCounters = 100_000

// counters are a client's Counters.
type counters struct {
	byName sync.Map
	count  atomic.Int64
}

// CounterOptions tune a [Counter]. The zero value suits most programs.
type CounterOptions struct {
	// Reserve is how long the Counter should last without the cluster, at its recent
	// rate; the default is 2 seconds. It holds between one and three times that, all
	// of which is burned when the process ends. The sequence's max_block limits it.
	Reserve time.Duration
	// Create, if set, is passed to [Client.EnsureSequence] if the Counter has yet to
	// see its sequence. A program can then start while the cluster is down.
	Create *SequenceConfig
}

// Counter returns the client's one Counter for a sequence that is not partitioned.
// It needs no cluster until the first call of Next.
func (c *Client) Counter(name string) *Counter {
	if known, ok := c.counters.byName.Load(name); ok {
		return known.(*Counter)
	}
	counter := &Counter{source: blockSource{client: c, name: name}}
	counter.current.Store(new(stock))
	if c.counters.count.Load() >= maxCounters {
		return counter
	}
	kept, known := c.counters.byName.LoadOrStore(name, counter)
	if !known {
		c.counters.count.Add(1)
	}
	return kept.(*Counter)
}

// CounterWith is [Client.Counter], and adds options to that Counter. Of several
// reserves the longest counts, so that one caller cannot shorten another's.
func (c *Client) CounterWith(name string, options CounterOptions) *Counter {
	counter := c.Counter(name)
	counter.mu.Lock()
	defer counter.mu.Unlock()
	counter.options.Reserve = max(counter.options.Reserve, options.Reserve)
	if options.Create != nil {
		counter.options.Create = options.Create
	}
	return counter
}

// DropCounter makes [Client.Counter] return a new Counter for the name, without the
// old one's IDs and options. Call it when someone else has advanced the sequence;
// this client's own Advance and DeleteSequence do so. The old Counter goes on working.
func (c *Client) DropCounter(name string) {
	_, known := c.counters.byName.LoadAndDelete(name)
	if known {
		c.counters.count.Add(-1)
	}
}
