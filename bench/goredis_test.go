package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ticketd/ticketd/bench/internal/servers"
)

// complaints fails the test on whatever go-redis would log.
type complaints struct{ *testing.T }

func (c complaints) Printf(_ context.Context, format string, args ...any) { c.Errorf(format, args...) }

// TestGoRedis runs go-redis, at its default settings, against real nodes. It is
// here to keep go-redis out of the main module.
func TestGoRedis(t *testing.T) {
	redis.SetLogger(complaints{t})
	ctx := t.Context()
	root, err := findRoot()
	if err != nil {
		t.Fatal(err)
	}
	host, err := servers.NewHost(ctx, root, t.TempDir(), defaultPort+500, false)
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()

	for _, secure := range []bool{false, true} {
		cluster, err := (&lab{Host: host}).startWithSequences(servers.TicketdConfig{Nodes: 3, Secure: secure}, "orders")
		if err != nil {
			t.Fatal(err)
		}
		for node, addr := range cluster.RESPAddrs {
			access, before := cluster.Endpoints[node], int64(node*12)
			client := redis.NewClient(&redis.Options{Addr: addr, Password: access.Token, TLSConfig: access.TLS})
			if err := client.Get(ctx, "orders").Err(); errors.Is(err, redis.Nil) != (node == 0) {
				t.Errorf("GET at node %d: %v", node, err)
			}
			if id, err := client.Incr(ctx, "orders").Result(); id != before+1 {
				t.Errorf("INCR at node %d: %d, %v", node, id, err)
			}
			pipe := client.Pipeline()
			block, unknown, one := pipe.IncrBy(ctx, "orders", 10), pipe.Incr(ctx, "none"), pipe.Incr(ctx, "orders")
			if _, err := pipe.Exec(ctx); err == nil || block.Val() != before+11 || one.Val() != before+12 || !strings.Contains(unknown.String(), "not_found") {
				t.Errorf("a pipeline at node %d: %v; %v; %v", node, block, unknown, one)
			}
			client.Close()
		}
		host.Reset()
	}
}
