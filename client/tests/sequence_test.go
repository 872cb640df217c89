package tests

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func errOf[T any](_ T, err error) error { return err }

func TestSequences(t *testing.T) {
	t.Parallel()
	c, ctx := servertest.Start(t, 1).Client(), t.Context()

	const start = 1<<53 + 1 // a float would round it
	config := client.SequenceConfig{Start: new(int64(start)), Step: 2}
	testkit.Must(c.CreateSequence(ctx, "orders", config))(t)
	block := testkit.Must(c.Block(ctx, "orders", client.BlockRequest{Size: 2, IdempotencyKey: "k"}))(t)
	if ids := slices.Collect(block.All()); !slices.Equal(ids, []int64{start, start + 2}) {
		t.Errorf("the block holds %v", ids)
	}
	if s := testkit.Must(c.Advance(ctx, "orders", start+9))(t); *s.Next != start+10 || s.Used != 5 {
		t.Errorf("after the advance: %+v", s)
	}
	if ids := testkit.Must(c.IDs(ctx, "orders", 2))(t); !slices.Equal(ids, []int64{start + 10, start + 12}) {
		t.Errorf("got the IDs %v", ids)
	}

	testkit.Must(c.CreateSequence(ctx, "chats", client.SequenceConfig{Start: new(int64(0)), Partitioned: true}))(t)
	testkit.Must(c.AdvancePartition(ctx, "chats", "a&b c", 4))(t)
	for partition, want := range map[string]int64{"a&b c": 5, "a": 0} {
		if s := testkit.Must(c.Partition(ctx, "chats", partition))(t); *s.Next != want {
			t.Errorf("partition %q is at %d, want %d", partition, *s.Next, want)
		}
	}

	testkit.Must(c.CreateSequence(ctx, "old", client.SequenceConfig{}))(t)
	if err := c.DeleteSequence(ctx, "old"); err != nil {
		t.Fatal(err)
	}
	if all := testkit.Must(c.Sequences(ctx))(t); len(all) != 3 || all[1].Name != "old" || !all[1].Retired {
		t.Errorf("the list is %+v", all)
	}

	for i, test := range []struct{ got, want error }{
		{errOf(c.Sequence(ctx, "ordres")), client.ErrNotFound},
		{errOf(c.Counter("ordres").Next(ctx)), client.ErrNotFound},
		{errOf(c.Counter("old").Next(ctx)), client.ErrRetired},
		{errOf(c.Counter("chats").Next(ctx)), client.ErrInvalid},
		{errOf(c.CreateSequence(ctx, "orders", client.SequenceConfig{Step: 3})), client.ErrConflict},
		{errOf(c.CreateSequence(ctx, "a/b", client.SequenceConfig{})), client.ErrInvalid},
		{errOf(c.Block(ctx, "orders", client.BlockRequest{Size: -1})), client.ErrInvalid},
		{errOf(c.Block(ctx, "orders", client.BlockRequest{Size: 3, IdempotencyKey: "k"})), client.ErrKeyMismatch},
		{errOf(c.IDs(ctx, "orders", 0)), client.ErrInvalid},
		{errOf(c.RemoveNode(ctx, "n9", false)), client.ErrNotFound},
	} {
		if _, ok := errors.AsType[*client.Error](test.got); !ok || !errors.Is(test.got, test.want) {
			t.Errorf("refusal %d is %v, want %v", i, test.got, test.want)
		}
	}

	testkit.Must(c.CreateSequence(ctx, "last", client.SequenceConfig{Start: new(int64(math.MaxInt64 - 1))}))(t)
	ids, err := drain(t, c.Counter("last"))
	if !slices.Equal(ids, []int64{math.MaxInt64 - 1, math.MaxInt64}) || !errors.Is(err, client.ErrExhausted) {
		t.Errorf("at the end of int64: %v, then %v", ids, err)
	}
}

func TestABlockThatDoesNotAddUpIsAnError(t *testing.T) {
	for _, reply := range []string{
		`{}`,
		`<html>`,
		`{"first": "1", "last": "10", "step": 1, "size": 11}`,
		`{"first": "1", "last": "10", "step": 2, "size": 5}`,
		`{"first": "1", "last": "1", "step": 0, "size": 1}`,
	} {
		c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) }))
		if block, err := c.Block(t.Context(), "orders", client.BlockRequest{}); err == nil {
			t.Errorf("%s gave %+v", reply, block)
		}
	}
}

func TestARetryInAPartitionCarriesTheSameKey(t *testing.T) {
	keys := make(chan string, 4)
	var requests atomic.Int32
	c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		if requests.Add(1)%2 == 1 {
			refuse(w, http.StatusGatewayTimeout, "outcome_unknown")
			return
		}
		fmt.Fprint(w, `{"first": "1", "last": "1", "step": 1, "size": 1}`)
	}))
	for range 2 {
		testkit.Must(c.Block(t.Context(), "chats", client.BlockRequest{Partition: "a"}))(t)
	}
	if a, aAgain, b, bAgain := <-keys, <-keys, <-keys, <-keys; a != aAgain || b != bAgain || a == b {
		t.Errorf("two calls, each retried, sent the keys %q, %q, %q, %q", a, aAgain, b, bAgain)
	}
}
