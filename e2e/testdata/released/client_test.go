// This is a user's program, written against the release, that must keep working:
// add to it, but change nothing. released_clients_test.go builds and runs it.
package program

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func connect(t *testing.T) *client.Client {
	c := must(client.New(strings.Split(os.Getenv("TICKETD_ADDR"), ",")))
	t.Cleanup(c.Close)
	return c
}

func TestSequences(t *testing.T) {
	c, ctx := connect(t), t.Context()
	must(c.CreateSequence(ctx, "orders", client.SequenceConfig{Start: new(int64(10)), Step: 10, MaxBlock: 5000}))
	keyed := client.BlockRequest{Size: 3, IdempotencyKey: "cart-1"}
	for range 2 {
		equal(t, must(c.Block(ctx, "orders", keyed)), client.Block{First: 10, Last: 30, Step: 10, Size: 3})
	}
	equal(t, *must(c.Advance(ctx, "orders", 95)).Next, 100)
	equal(t, must(c.Sequence(ctx, "orders")).Used, 9)
	equal(t, must(c.Counter("orders").Next(ctx)), 100)
	equal(t, len(must(c.IDs(ctx, "orders", 4))), 4)

	public := c.SequencePublicIDs("orders")
	equal(t, must(public.Decrypt(ctx, must(public.Encrypt(ctx, 10, 20))...)), []int64{10, 20})
	must(public.Cipher(ctx))

	must(c.CreateSequence(ctx, "chats", client.SequenceConfig{Partitioned: true}))
	must(c.AdvancePartition(ctx, "chats", "team/a", 6))
	equal(t, must(c.Block(ctx, "chats", client.BlockRequest{Partition: "team/a"})).First, 7)
	equal(t, *must(c.Partition(ctx, "chats", "team/a")).Next, 8)
	is(t, c.DeleteSequence(ctx, "chats"), nil)
	equal(t, must(c.Sequences(ctx))[0].Retired, true)

	keyed.Size++
	_, err := c.Block(ctx, "orders", keyed)
	is(t, err, client.ErrKeyMismatch)
	_, err = c.Block(ctx, "chats", client.BlockRequest{Partition: "team/a"})
	is(t, err, client.ErrRetired)
	_, err = c.CreateSequence(ctx, "orders", client.SequenceConfig{Step: 3})
	is(t, err, client.ErrConflict)
	_, err = c.Sequence(ctx, "odrers")
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != 404 || e.Code != "not_found" || e.Title == "" || e.Detail == "" {
		t.Errorf("got the error %#v", err)
	}
}

func TestCodeSpaces(t *testing.T) {
	c, ctx := connect(t), t.Context()
	equal(t, must(c.CreateCodeSpace(ctx, "links", client.CodeSpaceConfig{Alphabet: "base36", Length: 6})).Capacity, 2176782336)
	for _, code := range append(must(c.Codes(ctx, "links", 2)), must(c.CodeStream("links").Next(ctx))) {
		equal(t, must(c.LookUpCode(ctx, "links", code)).Used, true)
	}
	equal(t, must(c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: "launch"})), "launch")
	_, err := c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: "launch"})
	is(t, err, client.ErrAliasTaken)

	equal(t, must(c.FreezeCodeSpace(ctx, "links")).Frozen, true)
	_, err = c.Codes(ctx, "links", 1)
	is(t, err, client.ErrFrozen)
	result := must(c.ImportCodes(ctx, "links", strings.NewReader("id,slug\n1,spring\n2,launch\n3,not/a/code\n"), client.ImportOptions{Column: "slug", SkipInvalid: true}))
	equal(t, []int64{result.Claimed, result.AlreadyUsed, result.Skipped}, []int64{1, 1, 1})
	must(c.ResumeCodeSpace(ctx, "links"))
	equal(t, must(c.CodeSpace(ctx, "links")).Aliases, 2)
	is(t, c.DeleteCodeSpace(ctx, "links"), nil)
	equal(t, must(c.CodeSpaces(ctx))[0].Retired, true)
}

func TestSnowflakes(t *testing.T) {
	c, ctx := connect(t), t.Context()
	config := client.SnowflakeConfig{Layout: "twitter", Workers: "4-7", Fields: map[string]int64{"datacenter": 3}}
	equal(t, must(c.CreateSnowflake(ctx, "posts", config)).WorkerCount, 4)
	generator := must(c.SnowflakeGenerator(ctx, "posts", client.SnowflakeOptions{}))
	fields := must(c.DecodeSnowflake(ctx, "posts", must(generator.Next(ctx, nil)))).Fields
	equal(t, fields["datacenter"], 3)
	equal(t, must(c.Leases(ctx, "posts"))[0].Worker, fields["worker"])
	is(t, generator.Close(), nil)
	equal(t, len(must(c.SnowflakeIDs(ctx, "posts", 3, nil))), 3)
	equal(t, must(c.Snowflake(ctx, "posts")).Epoch, "2010-11-04T01:42:54.657Z")
	is(t, c.DeleteSnowflake(ctx, "posts"), nil)
	equal(t, must(c.Snowflakes(ctx))[0].Retired, true)
}

func TestMembership(t *testing.T) {
	c, ctx := connect(t), t.Context()
	before := must(c.Nodes(ctx))
	equal(t, must(c.Status(ctx)).Leader, before.Leader)
	equal(t, before.Voters, 3)
	if after := must(c.TransferLeader(ctx, "")); after.Leader == before.Leader {
		t.Errorf("%s still leads", after.Leader)
	}
	equal(t, len(must(c.AddNode(ctx, os.Getenv("SPARE"))).Nodes), 4)
	equal(t, must(c.RemoveNode(ctx, "n4", false)).Voters, 3)
}
