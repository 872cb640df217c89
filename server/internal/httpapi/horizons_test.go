package httpapi_test

import (
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/httpapi"
	"github.com/ticketd/ticketd/server/internal/httpserver"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// archivedNode serves a state whose archive is on, but stores a record only when record is called.
func archivedNode(t *testing.T) (urls []string, record func()) {
	log := servicetest.NewLog(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOn})
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	api := httpapi.New(httpapi.Config{Service: log.Serve(t, service.Config{NodeName: "n1"}), Metrics: metrics.New()})
	server := httpserver.Serve(listener, httpserver.Config{Handler: api.Handle, MaxConns: 100, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { server.Shutdown(t.Context()) })
	return []string{"http://" + listener.Addr().String()}, func() {
		mark := &fsm.PlaceMark{Generation: 1}
		err := log.Apply(mark)
		r := log.State().NewRecord(fsm.RecordAll, time.Now().UnixMilli())
		r.Mark = mark.Mark
		for _, raise := range r.Raises() {
			err = errors.Join(err, log.Apply(raise))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestHorizonsAreShownAndKept(t *testing.T) {
	t.Parallel()
	urls, record := archivedNode(t)
	play(t, urls, `
		PUT /v1/sequences/odd | start=11&step=2&headroom=100
		  201 "headroom":"100" && !"horizon"
		PUT /v1/sequences/inv | partitioned=true
		  201 "headroom":"10000"
		PUT /v1/codespaces/links | headroom=65536
		  201 "headroom":"65536","horizon":"0"
		POST /v1/sequences/odd/ids
		  503 "code":"archive_behind" && Retry-After: 1`)
	record()
	play(t, urls, `
		GET /v1/sequences/odd
		  200 "horizon":"211"
		POST /v1/sequences/odd/blocks | size=101
		  200 "last":"211"
		POST /v1/sequences/odd/blocks | size=1
		  503 "code":"archive_behind"
		GET /v1/codespaces/links
		  200 "horizon":"65536"
		POST /v1/sequences/inv/advance | {"partitions": {"a": 1, "b": 10001}}
		  503 "code":"archive_behind"
		GET /v1/sequences/inv
		  200 "partitions":0 && "horizon":"10000"`)
	record()
	play(t, urls, `
		POST /v1/sequences/inv/advance | {"partitions": {"a": 1, "b": 10001}}
		  200 "partitions":2 && "horizon":"20001"`)
}

func TestClientsReportALateArchiveAndGoOnAfterIt(t *testing.T) {
	t.Parallel()
	urls, record := archivedNode(t)
	c, ctx := testkit.Must(client.New(urls, client.WithPatience(time.Nanosecond)))(t), t.Context()
	defer c.Close()
	testkit.Must(c.CreateSequence(ctx, "s", client.SequenceConfig{}))(t)
	testkit.Must(c.CreateCodeSpace(ctx, "s", client.CodeSpaceConfig{}))(t)
	testkit.Must(c.CreateSnowflake(ctx, "s", client.SnowflakeConfig{}))(t)
	counter, stream := c.Counter("s"), c.CodeStream("s")
	draws := map[string]func() error{
		"a counter":           func() error { _, err := counter.Next(ctx); return err },
		"a code stream":       func() error { _, err := stream.Next(ctx); return err },
		"a node's IDs":        func() error { _, err := c.IDs(ctx, "s", 1); return err },
		"a node's snowflakes": func() error { _, err := c.SnowflakeIDs(ctx, "s", 1, nil); return err },
		"a snowflake generator": func() error {
			g, err := c.SnowflakeGenerator(ctx, "s", client.SnowflakeOptions{})
			if err == nil {
				defer g.Close()
				_, err = g.Next(ctx, nil)
			}
			return err
		},
	}
	for name, draw := range draws {
		if err := draw(); !errors.Is(err, client.ErrArchiveBehind) || !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("before the record, %s gave %v", name, err)
		}
	}
	record()
	for name, draw := range draws {
		if err := draw(); err != nil {
			t.Errorf("after the record, %s gave %v", name, err)
		}
	}
}
