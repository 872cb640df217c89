package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	maxCodeBatch = 10_000
	// A batch doubles if the last one was drawn within this time, and halves if not.
	codeBatchLife = time.Second
	// A batch is at most this fraction of what the space has left.
	codeBatchShare = 1000
	// What is left is asked for again after this many batches.
	batchesPerCheck = 16
)

// CodeStream hands out a code space's codes from memory. It draws them in
// batches that grow and shrink with demand, and asks for the next batch when
// half of this one is gone, so a steady caller never waits for the network.
//
// It is safe for concurrent use; make one for each space and share it. The codes
// that it holds count as issued: a freeze or an import does not take them back,
// and they are burned when the process ends.
type CodeStream struct {
	client *Client
	name   string

	mu      sync.Mutex
	codes   []string
	lowMark int        // fewer codes than this start a fetch
	fetch   *codeFetch // the one under way

	// Only the fetch under way uses these.
	batch, maxBatch int
	unchecked       int // batches since maxBatch was learned
	fetchedAt       time.Time
}

// codeFetch is one request for a batch. Its error is set when done closes.
type codeFetch struct {
	done chan struct{}
	err  error
}

// CodeStream returns a new stream of a space's codes. It draws none until the
// first call of Next.
func (c *Client) CodeStream(name string) *CodeStream {
	return &CodeStream{client: c, name: name, maxBatch: 1, unchecked: batchesPerCheck}
}

// Next returns a code that nobody else has been given. It looks at ctx only if
// it has to wait for a batch. Its errors are those of [Counter.Next].
func (s *CodeStream) Next(ctx context.Context) (string, error) {
	for {
		code, fetch := s.pop()
		if code != "" {
			return code, nil
		}
		if err := s.client.await(ctx, s.name, fetch.done); err != nil {
			return "", err
		}
		if fetch.err != nil {
			return "", fmt.Errorf("draw codes of %q: %w", s.name, fetch.err)
		}
	}
}

// pop returns a code, or else the fetch to wait for.
func (s *CodeStream) pop() (code string, fetch *codeFetch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.codes) > 0 {
		code, s.codes = s.codes[0], s.codes[1:]
	}
	if s.fetch == nil && (code == "" || len(s.codes) < s.lowMark) {
		s.fetch = &codeFetch{done: make(chan struct{})}
		go s.run(s.fetch)
	}
	return code, s.fetch
}

// run serves every caller, so no one caller's context may end it.
func (s *CodeStream) run(fetch *codeFetch) {
	ctx, began := s.client.open, time.Now()
	s.resize(ctx)
	codes, err := s.client.Codes(ctx, s.name, s.batch)
	if errors.Is(err, ErrExhausted) && s.batch > 1 {
		s.batch, s.maxBatch = 1, 1
		codes, err = s.client.Codes(ctx, s.name, 1)
	}
	s.fetchedAt = time.Now()
	err = s.client.fetched(s.name, int64(len(codes)), began, err)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.codes = append(s.codes, codes...)
	// After a failure, or a batch of one, the next fetch waits for a caller in need.
	s.lowMark = len(codes) / 2
	s.fetch, fetch.err = nil, err
	close(fetch.done)
}

// resize sets the size of the next batch.
func (s *CodeStream) resize(ctx context.Context) {
	if time.Since(s.fetchedAt) >= codeBatchLife {
		s.batch = max(s.batch/2, 1)
		return
	}
	s.unchecked++
	if s.unchecked > batchesPerCheck {
		s.unchecked = 0
		// Without a quorum this fails, while the nodes still serve codes for a time.
		ctx, cancel := context.WithTimeout(ctx, codeBatchLife)
		defer cancel()
		if space, err := s.client.CodeSpace(ctx, s.name); err == nil {
			s.maxBatch = int(min(max(space.Remaining/codeBatchShare, 1), maxCodeBatch))
		}
	}
	s.batch = min(2*s.batch, s.maxBatch)
}
