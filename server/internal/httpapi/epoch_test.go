package httpapi_test

import (
	"net"
	"testing"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestAnEpochInAnotherUnitIsRefusedUnlessTheSnowflakeHasIt(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1)
	// The API refuses to make such a snowflake, so it is written straight to the node's log.
	c.Stop(0)
	config := c.Config(0).Cluster
	config.Advertise, _, _ = net.SplitHostPort(config.GossipAddr)
	node := testkit.Must(cluster.Open(config))(t)
	err := node.Do(t.Context(), &fsm.PutSnowflake{Name: "old", Definition: fsm.SnowflakeDefinition{
		Bits: "time:41,worker:10,sequence:12", EpochMS: 1704067200, TickMS: 1, MaxTTLMS: 60_000,
	}})
	if node.Close(); err != nil {
		t.Fatal(err)
	}
	c.Restart(0)
	play(t, c.URLs(), `
		PUT /v1/snowflakes/new | {"epoch": 1704067200}
		  400 write 2024-01-01T00:00:00Z
		PUT /v1/snowflakes/new | epoch=20240101
		  400 write 2024-01-01T00:00:00Z
		GET /v1/snowflakes/new
		  404 not_found
		GET /v1/decode/20971528192?epoch=2024
		  400 write 2024-01-01T00:00:00Z
		PUT /v1/snowflakes/unix | epoch=0
		  201 "epoch":"1970-01-01T00:00:00Z"
		PUT /v1/snowflakes/spelt | epoch=1970-01-20T17:21:07.200Z
		  201 "epoch":"1970-01-20T17:21:07.2Z"
		PUT /v1/snowflakes/old | epoch=1704067200
		  200 "epoch":"1970-01-20T17:21:07.2Z"
		PUT /v1/snowflakes/old | epoch=2024
		  409 conflict
		DELETE /v1/snowflakes/old
		  204 Date
		PUT /v1/snowflakes/old | epoch=2024
		  400 write 2024-01-01T00:00:00Z
		PUT /v1/snowflakes/old | epoch=1704067200
		  200 "retired":false`)
}
