// Package simstore is a store of objects in memory, for use inside a testing/synctest
// bubble. It can be slow, hang, be away or unmounted, and refuse writes.
package simstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Condition is how a store takes calls.
type Condition string

// The conditions.
const (
	Sound Condition = ""
	Slow  Condition = "slow" // some calls take seconds, and so overtake each other
	Hung  Condition = "hung"
	Away  Condition = "away"
	Full  Condition = "full"
	// Unmounted is a directory whose volume is gone: it looks empty, and what a host writes to it no other sees.
	Unmounted Condition = "unmounted"
)

var errRefused = errors.New("the store refuses the call")

// A Store is an objectstore.Store, as one host sees it.
type Store struct {
	*volume
	host string
}

type volume struct {
	loseNext atomic.Pointer[string] // see LoseNext

	mu        sync.Mutex
	random    *rand.Rand
	condition Condition
	objects   objects
	below     map[string]objects // by host: what its own disk has below the mount point
}

type objects map[string][]byte

// New returns an empty store.
func New(seed uint64) *Store {
	return &Store{volume: &volume{random: rand.New(rand.NewPCG(seed, 4)), objects: objects{}, below: map[string]objects{}}}
}

// From returns the store as another host sees it.
func (s *Store) From(host string) *Store { return &Store{s.volume, host} }

// Condition returns how the store takes calls.
func (s *Store) Condition() Condition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.condition
}

// SetCondition changes that, for later calls.
func (s *Store) SetCondition(condition Condition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.condition = condition
	clear(s.below)
}

// LoseNext leaves the next write of a name with this prefix unanswered for good, as when its connection goes silent.
func (s *Store) LoseNext(prefix string) { s.loseNext.Store(&prefix) }

// call runs do after a while, even if the caller has given up by then, as a server would.
func (s *Store) call(ctx context.Context, writes bool, do func(objects) error) error {
	s.mu.Lock()
	condition, took := s.condition, time.Duration(s.random.Int64N(int64(5*time.Millisecond)))
	if condition == Slow && s.random.IntN(3) == 0 {
		took *= 400
	}
	shown := s.objects
	if condition == Unmounted {
		if s.below[s.host] == nil {
			s.below[s.host] = objects{}
		}
		shown = s.below[s.host]
	}
	s.mu.Unlock()
	done := make(chan error, 1)
	switch {
	case condition == Away || condition == Full && writes:
		return errRefused
	case condition != Hung:
		time.AfterFunc(took, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			done <- do(shown)
		})
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read is call for a function with a result.
func read[T any](ctx context.Context, s *Store, do func(objects) (T, error)) (result T, err error) {
	var late T
	if err = s.call(ctx, false, func(o objects) (err error) { late, err = do(o); return err }); err == nil {
		result = late
	}
	return result, err
}

func (s *Store) String() string { return "the simulated archive" }

// List returns every name.
func (s *Store) List(ctx context.Context) ([]string, error) { return s.ListAfter(ctx, "") }

func (s *Store) ListAfter(ctx context.Context, after string) ([]string, error) {
	return read(ctx, s, func(o objects) ([]string, error) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(name string) bool { return name <= after }), nil
	})
}

func (s *Store) Has(ctx context.Context, names ...string) ([]bool, error) {
	return read(ctx, s, func(o objects) ([]bool, error) {
		found := make([]bool, len(names))
		for i, name := range names {
			_, found[i] = o[name]
		}
		return found, nil
	})
}

func (s *Store) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return read(ctx, s, func(o objects) (io.ReadCloser, error) {
		if data, ok := o[name]; ok {
			return io.NopCloser(bytes.NewReader(data)), nil
		}
		return nil, fs.ErrNotExist
	})
}

func (s *Store) Create(ctx context.Context, name string, content io.Reader, _ int64) error {
	if prefix := s.loseNext.Load(); prefix != nil && strings.HasPrefix(name, *prefix) && s.loseNext.CompareAndSwap(prefix, nil) {
		<-ctx.Done()
		return ctx.Err()
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return s.call(ctx, true, func(o objects) error {
		if _, taken := o[name]; taken {
			return fs.ErrExist
		}
		o[name] = data
		return nil
	})
}

func (s *Store) Delete(ctx context.Context, name string) error {
	return s.call(ctx, true, func(o objects) error {
		delete(o, name)
		return nil
	})
}
