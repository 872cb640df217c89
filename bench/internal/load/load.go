// Package load is the load generator. Every server gets the same loop: each
// client has one request under way, and asks again as soon as it is answered.
//
// It shares its cores with the servers, so it does little while it runs. It
// notes what happened, and works out figures and duplicates afterwards.
package load

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a request may still take once the load has stopped.
const patience = 15 * time.Second

// A Client takes values from one server, one request at a time.
type Client interface {
	// Take asks once. After any error but a Refusal the client is of no more use.
	Take() (Span, error)
	// Close also ends a Take that is under way.
	Close() error
}

// A Dialer connects client number i, counted from 0.
type Dialer func(i int) (Client, error)

// A Refusal is a request that failed on a connection that still works.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Run is a load that is under way.
type Run struct {
	began    time.Time
	clients  []Client
	logs     []Log
	stopping atomic.Bool
	running  sync.WaitGroup
}

// Start connects all the clients and then lets them ask.
func Start(clients int, dial Dialer) (*Run, error) {
	r := &Run{logs: make([]Log, clients)}
	for i := range clients {
		client, err := dial(i)
		if err != nil {
			r.close()
			return nil, fmt.Errorf("connect client %d: %w", i, err)
		}
		r.clients = append(r.clients, client)
	}
	r.began = time.Now()
	for i, client := range r.clients {
		r.running.Go(func() { r.logs[i] = r.ask(client) })
	}
	return r, nil
}

// Now returns the time since the start, which is the clock of the run's Log.
func (r *Run) Now() time.Duration { return time.Since(r.began) }

func (r *Run) ask(client Client) (log Log) {
	for asked := r.Now(); !r.stopping.Load(); {
		span, err := client.Take()
		now := r.Now()
		timing := Timing{Ended: now, Took: now - asked}
		asked = now
		if err == nil {
			log.Answers = append(log.Answers, timing)
			log.Spans = append(log.Spans, span)
			continue
		}
		log.Failures = append(log.Failures, Failure{timing, err})
		if _, refused := errors.AsType[Refusal](err); !refused {
			break
		}
	}
	return log
}

// Stop waits for the requests under way and returns all that happened.
func (r *Run) Stop() *Log {
	r.stopping.Store(true)
	hangUp := time.AfterFunc(patience, r.close)
	r.running.Wait()
	if hangUp.Stop() {
		r.close()
	}
	all := new(Log)
	for _, log := range r.logs {
		all.Answers = append(all.Answers, log.Answers...)
		all.Spans = append(all.Spans, log.Spans...)
		all.Failures = append(all.Failures, log.Failures...)
	}
	return all
}

func (r *Run) close() {
	for _, client := range r.clients {
		client.Close()
	}
}
