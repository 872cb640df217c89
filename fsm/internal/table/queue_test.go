package table

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/ticketd/ticketd/internal/codec"
)

// Entry n of these tests has a key, parameters and a reply that follow from n.
func entry(n int) (key, parameters, reply []byte) {
	return fmt.Appendf(nil, "%0*d", 1+n%200, n), []byte(strconv.Itoa(-n)), make([]byte, n%9)
}

// encodeQueue spells out the encoding, which snapshots depend on.
func encodeQueue(numbers ...int) []byte {
	return codec.Append(nil, func(c *codec.Codec) {
		codec.Slice(c, &numbers, func(c *codec.Codec, n *int) {
			key, parameters, reply := entry(*n)
			c.Bytes(&key)
			c.Bytes(&parameters)
			c.Bytes(&reply)
		})
	})
}

func checkQueue(t *testing.T, q *Queue, oldest, next int) (encoded []byte) {
	t.Helper()
	var held []int
	for n := max(oldest-100, 0); n < next+100; n++ {
		key, wantParameters, wantReply := entry(n)
		parameters, reply, ok := q.Get(key)
		if ok != (oldest <= n && n < next) || ok && (!bytes.Equal(parameters, wantParameters) || !bytes.Equal(reply, wantReply)) {
			t.Fatalf("holding %d to %d, entry %d is %q, %q, %t", oldest, next, n, parameters, reply, ok)
		}
		if ok {
			held = append(held, n)
		}
	}
	return encodeQueue(held...)
}

func TestAQueueHoldsItsNewestKeysAndItsForksStayAsTheyWere(t *testing.T) {
	q, oldest, next := new(Queue), 0, 0
	q.entries.firstChunk = chunkMask - 5 // so that the addresses wrap around
	forked := map[*Queue][]byte{}
	for _, size := range []int{1, 50, 2 * splitAt, 2 * splitAt, 100, splitAt, 0, 3} {
		for range splitAt {
			for i := 0; i < 3 && q.Len() <= size; i++ {
				q.Push(entry(next))
				next++
			}
			for i := 0; i < 4 && q.Len() > size; i++ {
				q.DropOldest()
				oldest++
			}
		}
		want, loaded := checkQueue(t, q, oldest, next), new(Queue)
		if err := codec.ReadFrom(bytes.NewReader(want), loaded.Fields); err != nil {
			t.Fatal(err)
		}
		checkQueue(t, loaded, oldest, next)
		forked[q] = want
		q = new(q.Fork())
	}
	for old, want := range forked {
		if !bytes.Equal(codec.Append(nil, old.Fields), want) {
			t.Errorf("the queue of %d keys changed after its fork", old.Len())
		}
	}
}

func TestAQueueWithAKeyTwiceIsMalformed(t *testing.T) {
	if err := codec.Read(encodeQueue(1, 2, 1), new(Queue).Fields); !errors.Is(err, codec.ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

func TestAQueueTakesLittleMoreThanItsKeys(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const keep = 100_000
	q, before := new(Queue), live()
	for n := range 3 * keep {
		if q.Push(fmt.Appendf(nil, "$%036d", n), []byte("1000"), make([]byte, 9)); q.Len() > keep {
			q.DropOldest()
		}
	}
	if each := (live() - before) / q.Len(); each > 80 {
		t.Errorf("a key of 36 characters takes %d bytes", each)
	}
	runtime.KeepAlive(q)
}
