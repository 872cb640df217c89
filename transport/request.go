package transport

import (
	"time"

	"github.com/ticketd/ticketd/internal/codec"
)

const (
	// batchBytes ends a batch; one request or result may take it past this.
	batchBytes = 1 << 20
	// maxUnanswered bounds the requests on one link, sent or waiting to be.
	maxUnanswered = 16384
	writeTimeout  = 2 * time.Second
)

// Fate is what became of a request.
type Fate byte

// The fates.
const (
	Unknown    Fate = iota // it may have been applied, or may yet be
	NotApplied             // it never will be
	Answered               // it has a result, which may be a refusal
)

// A Request is an encoded command on its way to the leader.
type Request struct {
	Data []byte
	// Finish is called exactly once, and must not block.
	Finish func(fate Fate, result []byte)
}

// Size returns the length of the request's data.
func (r Request) Size() int { return len(r.Data) }

// FinishAll gives every request the same fate and no result.
func FinishAll(requests []Request, fate Fate) {
	for _, r := range requests {
		r.Finish(fate, nil)
	}
}

// Cut splits off as many requests as fit in one batch or log entry, and at least one.
func Cut[R interface{ Size() int }](requests []R) (batch, rest []R) {
	return cut(requests, batchBytes, R.Size)
}

func cut[T any](items []T, limit int, size func(T) int) (batch, rest []T) {
	total := 0
	for i, item := range items {
		total += size(item)
		if total > limit && i > 0 {
			return items[:i:i], items[i:]
		}
	}
	return items, nil
}

// batchFrame goes from a follower to the leader. The requests on a link are
// numbered from 0, in the order in which they are sent.
type batchFrame struct {
	term     uint64 // the follower's, read after every one of the requests had reached it
	requests [][]byte
}

func (f *batchFrame) fields(c *codec.Codec) {
	c.Uint(&f.term)
	codec.Slice(c, &f.requests, (*codec.Codec).View)
}

// answerFrame goes from the leader to a follower.
type answerFrame struct {
	ready   bool // for the next batch
	answers []answer
}

type answer struct {
	number uint64
	fate   Fate
	result []byte
}

func (f *answerFrame) fields(c *codec.Codec) {
	c.Bool(&f.ready)
	codec.Slice(c, &f.answers, func(c *codec.Codec, a *answer) {
		c.Uint(&a.number)
		c.Byte((*byte)(&a.fate))
		c.View(&a.result)
		c.Require(a.fate <= Answered)
	})
}
