package httpapi_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/httpapi"
	"github.com/ticketd/ticketd/server/internal/httpserver"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// startFrontEnd serves the sequences busy and quiet with no cluster. takeAll takes
// every slot that a generator or route can get, as a flood would.
func startFrontEnd(t *testing.T) (url string, takeAll func(access.Resource, string) []access.Slot) {
	served := servicetest.NewLog(
		&fsm.PutSequence{Name: "busy", Start: 1 << 60, Step: 1, Max: -1}, &fsm.PutSequence{Name: "quiet", Start: 1, Step: 1, Max: -1},
	).Serve(t, service.Config{})
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	api := httpapi.New(httpapi.Config{Service: served, Metrics: metrics.New()})
	server := httpserver.Serve(listener, httpserver.Config{Handler: api.Handle, MaxConns: 100, Logger: slog.Default()})
	t.Cleanup(func() { server.Shutdown(context.Background()) })

	caller := testkit.Must(served.Authenticate(t.Context(), ""))(t)
	noWait, cancel := context.WithCancel(t.Context())
	cancel()
	return "http://" + listener.Addr().String(), func(resource access.Resource, name string) (slots []access.Slot) {
		for {
			slot, err := caller.Admit(noWait, resource, name)
			if err != nil {
				return slots
			}
			slots = append(slots, slot)
		}
	}
}

func releaseAll(slots []access.Slot) {
	for _, slot := range slots {
		slot.Release()
	}
}

func TestABusyGeneratorLeavesRoomForOthersAndForProbes(t *testing.T) {
	t.Parallel()
	url, takeAll := startFrontEnd(t)
	for _, c := range []struct {
		resource access.Resource
		request  string
		share    int // as docs/api.md has it
	}{
		{access.Requests, "ids", 4096},
		{access.UnsentReplies, "ids count=1001", 80},
		{access.LargeBodies, "encrypt ids=1" + strings.Repeat(",", 20_000), 256},
		{access.HugeBodies, "encrypt ids=1" + strings.Repeat(",", 300_000), 64},
		{access.Parsing, "encrypt ids=1" + strings.Repeat(",", 20_000), 4},
	} {
		slots := takeAll(c.resource, "busy")
		busy, quiet := testkit.Send(t, url, "POST /v1/sequences/busy/"+c.request), testkit.Send(t, url, "POST /v1/sequences/quiet/"+c.request)
		if ready := testkit.Send(t, url, "GET /readyz"); len(slots) != c.share || busy.Status != 503 || quiet.Status != 200 || ready.Status != 200 {
			t.Errorf("%.20s with %d slots taken: busy got %d, quiet %d and the probe %d", c.request, len(slots), busy.Status, quiet.Status, ready.Status)
		}
		releaseAll(slots)
	}
}

func TestListsAndLargeCountsWaitForTheirTurn(t *testing.T) {
	t.Parallel()
	url, takeAll := startFrontEnd(t)
	slots := append(takeAll(access.Lists, "GET /v1/sequences"), takeAll(access.BulkWork, "busy")...)
	ids, list := dial(t, url).send(head("POST /v1/sequences/busy/ids?count=1001")), dial(t, url)
	list.send(head("GET /v1/sequences")).expectTo(http.MethodGet, 503, "overloaded")
	play(t, []string{url}, "GET /v1/sequences/busy\n200 \"used\":\"0\"\nGET /v1/snowflakes\n200\nPOST /v1/sequences/busy/ids?count=1000\n200")
	releaseAll(slots)
	ids.expect(200)
}

func TestAReplyHoldsItsSlotUntilItIsReadOrItsClientHasGone(t *testing.T) {
	t.Parallel()
	url, takeAll := startFrontEnd(t)
	awaitFree := func(want int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			slots := takeAll(access.UnsentReplies, "probe")
			if releaseAll(slots); len(slots) == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%d slots can be had, want %d", len(slots), want)
			}
		}
	}
	// These ask for more than the kernel holds. Each of the two costs another generator half a slot.
	request := head("POST /v1/sequences/busy/ids?count=10000")
	reader, leaver := dial(t, url).send(strings.Repeat(request, 100)), dial(t, url).send(strings.Repeat(request, 100))
	awaitFree(79)
	leaver.Close()
	for range 100 {
		reader.expect(200)
	}
	held := takeAll(access.UnsentReplies, "half") // an odd number is left, so that a single lost slot shows
	held[0].Release()
	awaitFree(41)
	releaseAll(held[1:])
}

func TestAListIsCountedWhileItIsRead(t *testing.T) {
	url, _ := startFrontEnd(t)
	for _, request := range []string{
		"POST /v1/sequences/busy/encrypt ids=" + strings.Repeat("1,", 500_000),
		`POST /v1/sequences/busy/decrypt {"public_ids": [` + strings.Repeat("1,", 500_000) + "1]}",
		"PUT /v1/codespaces/c blocked_words=" + strings.Repeat("a,", 500_000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		reply := testkit.Send(t, url, request)
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; reply.Status != 400 || !strings.Contains(reply.Body, "and has more") || bytes > 16<<20 {
			t.Errorf("%.50s: %d bytes were allocated for %d %s", request, bytes, reply.Status, reply.Body)
		}
	}
}

func TestALargeBodyNeedsASlotEvenOnARouteThatAlwaysAnswers(t *testing.T) {
	t.Parallel()
	url, takeAll := startFrontEnd(t)
	body := strings.Repeat("&", 300_000)
	for _, route := range []string{"GET /livez", "GET /metrics"} {
		large := head(route, "Content-Length: 300000") + body
		slots := takeAll(access.HugeBodies, route)
		w := dial(t, url).send(large).expect(503, "overloaded").send(head(route)).expect(200)
		releaseAll(slots)
		w.send(large).expect(200)
	}
}
