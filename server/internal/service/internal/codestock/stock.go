// Package codestock keeps one node supplied with the codes of one code space.
//
// A code enters memory only from the reply to this process's own TakeCodes, so
// it is on a majority's disks before anyone sees it. Memory is never saved or
// handed back: a crash burns what it held.
package codestock

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// What a stock holds beyond need doubles if it is refilled within
	// busyInterval, and halves if not.
	minSpare     = 16
	maxSpare     = 1 << 16
	busyInterval = time.Second

	// maxDraw bounds how many codes one refill draws for those who wait.
	maxDraw = 1 << 16

	// A stock that has needed no refill for idleTime gives up its range and its
	// filters. It keeps up to maxIdleCodes, or a space in rare use would burn more than it issues.
	idleTime     = time.Minute
	maxIdleCodes = 4096
)

// Node is what a stock needs of the cluster.
type Node interface {
	Do(context.Context, fsm.Command) error
	State() *fsm.State
}

// Config is what all the stocks of a node share.
type Config struct {
	Node     Node
	NodeName string
	Patience time.Duration   // how long Take waits for a refill
	Burned   func(count int) // told of codes that were committed and will never be served
}

var errNoRefill = problem.New(problem.NoQuorum, "this node has run out of codes and could not get more from the leader; try another node, and see `ticketd status`")

// Stock serves a code space from memory. It is safe for concurrent use.
type Stock struct {
	mu        sync.Mutex
	held      Codes
	takenAt   uint64 // the earliest log entry that any held code came from
	lowMark   int    // holding fewer than this starts a refill
	spare     int
	waiters   []*waiter // in order of arrival; the API bounds the requests under way
	refusal   error     // of the last draw
	refilling bool
	drawnAt   time.Time
	idle      *time.Timer // runs shrink; nil until there is something to give up

	picker picker // used by one refill at a time
}

type waiter struct {
	count   int
	covered bool // it arrived before the draw under way began
	done    chan struct{}
	codes   Codes
	err     error
}

// New returns the empty stock of a code space.
func New(config Config, space string) *Stock {
	return &Stock{picker: picker{Config: config, space: space}}
}

// Take returns count codes, which must be 1 or more.
func (s *Stock) Take(ctx context.Context, count int) (Codes, error) {
	s.mu.Lock()
	s.dropRecalled()
	if len(s.waiters) == 0 && count <= s.held.Count() {
		codes := s.held.cut(count)
		if s.held.Count() < s.lowMark {
			s.startRefill()
		}
		s.mu.Unlock()
		return codes, nil
	}
	w := &waiter{count: count, done: make(chan struct{})}
	s.waiters = append(s.waiters, w)
	s.startRefill()
	s.mu.Unlock()
	return s.await(ctx, w)
}

func (s *Stock) await(ctx context.Context, w *waiter) (Codes, error) {
	select {
	case <-w.done:
		return w.codes, w.err
	case <-time.After(s.picker.Patience):
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.codes.count > 0 {
		return w.codes, nil
	}
	s.waiters = slices.DeleteFunc(s.waiters, func(other *waiter) bool { return other == w })
	if problem.Is(s.refusal, problem.ArchiveBehind) {
		return Codes{}, s.refusal
	}
	return Codes{}, errNoRefill
}

// Held returns how many codes a crash would burn now.
func (s *Stock) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropRecalled()
	return s.held.Count()
}

func (s *Stock) dropRecalled() {
	if s.held.count > 0 && s.picker.Node.State().CodesRecalled(s.picker.space, s.takenAt) {
		s.picker.Burned(s.held.Count())
		s.held, s.lowMark, s.spare = Codes{}, 0, 0
	}
}

// startRefill draws until nobody waits. The work serves every caller, so no one
// caller's context may end it. s.mu is held.
func (s *Stock) startRefill() {
	if s.refilling {
		return
	}
	s.refilling = true
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for first := true; first || len(s.waiters) > 0; first = false {
			s.refill()
		}
		s.refilling = false
		if s.idle != nil {
			s.idle.Reset(idleTime)
		} else if s.picker.codec != nil {
			s.idle = time.AfterFunc(idleTime, s.shrink)
		}
	}()
}

// shrink frees the memory of a stock that has gone idle.
func (s *Stock) shrink() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refilling {
		return
	}
	s.picker.free, s.picker.codec, s.picker.screen = nil, nil, nil
	s.dropRecalled()
	if excess := s.held.Count() - maxIdleCodes; excess > 0 {
		s.picker.Burned(s.held.cut(excess).Count())
	}
	s.held.text = strings.Clone(s.held.text) // it is the tail of all that was drawn with it
	s.lowMark, s.spare = min(s.lowMark, s.held.Count()/2), min(s.spare, maxIdleCodes)
}

// refill makes one draw, during which it releases s.mu.
func (s *Stock) refill() {
	d, firstCount := s.plan()
	s.mu.Unlock()
	codes, takenAt, err := s.picker.draw(context.Background(), d)
	if problem.Is(err, problem.OutcomeUnknown) {
		err = errNoRefill // whatever was taken is burned, and the caller got nothing
	}
	s.mu.Lock()

	if codes.count > 0 {
		if s.held.count == 0 {
			s.takenAt = takenAt
		}
		s.held = Codes{s.held.text + codes.text, s.held.count + codes.count}
	}
	// A recall that came after a request does not concern it. Serving those
	// first keeps a stream of recalls, as from an import, from starving them.
	s.waiters = slices.DeleteFunc(s.waiters, func(w *waiter) bool {
		// A space with too few codes for the first waiter may have enough for a smaller request.
		refused := err != nil && (w.count >= firstCount || !problem.Is(err, problem.Exhausted))
		return w.covered && (s.serve(w) || refused && w.refuse(err))
	})
	s.dropRecalled()
	for len(s.waiters) > 0 && s.serve(s.waiters[0]) {
		s.waiters = s.waiters[1:]
	}

	s.drawnAt, s.lowMark, s.refusal = time.Now(), s.held.Count()/2, err
	if err != nil {
		s.lowMark = 0 // ask again only for a caller in need
	}
}

// plan sizes the next draw, and returns how many codes the first waiter asks for.
func (s *Stock) plan() (d demand, firstCount int) {
	if time.Since(s.drawnAt) < busyInterval {
		s.spare *= 2
	} else {
		s.spare /= 2
	}
	s.spare = min(max(s.spare, minSpare), maxSpare)
	d = demand{all: -s.held.Count(), spare: s.spare}
	for i, w := range s.waiters {
		if w.covered = i == 0 || d.all < maxDraw; w.covered {
			d.all += w.count
		}
		if i == 0 {
			d.first, firstCount = d.all, w.count
		}
	}
	return d, firstCount
}

// serve releases w with its codes, if the stock has them.
func (s *Stock) serve(w *waiter) (released bool) {
	if w.count > s.held.Count() {
		return false
	}
	w.codes = s.held.cut(w.count)
	close(w.done)
	return true
}

func (w *waiter) refuse(err error) (released bool) {
	w.err = err
	close(w.done)
	return true
}
