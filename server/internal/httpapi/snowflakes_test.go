package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

// A flakeNode is the URL of a node, for the tests of time-ordered and public IDs.
type flakeNode string

// flakeReply holds the fields of every such reply.
type flakeReply struct {
	testkit.Reply `json:"-"`

	IDs       []string
	PublicIDs []string `json:"public_ids"`
	Code      string
	Lease     string
	Worker    int64
	FromMS    int64 `json:"from_ms"`
	UntilMS   int64 `json:"until_ms"`
}

// ask sends a request written "METHOD PATH [BODY]", with a path below /v1.
func (n flakeNode) ask(t *testing.T, request string, headers ...string) (reply flakeReply) {
	t.Helper()
	reply.Reply = testkit.Send(t, string(n)+"/v1/", request, headers...)
	_ = json.Unmarshal([]byte(reply.Body), &reply) // some replies are text, or empty
	return reply
}

func (n flakeNode) expect(t *testing.T, request string, status int, words string, headers ...string) flakeReply {
	t.Helper()
	reply := n.ask(t, request, headers...)
	if reply.Status != status || !strings.Contains(reply.Body, words) {
		t.Errorf("%s\n got %d %.300s\nwant %d with %s", request, reply.Status, reply.Body, status, words)
	}
	return reply
}

func TestSnowflakeRoutes(t *testing.T) {
	t.Parallel()
	node := flakeNode(servertest.Start(t, 1).URLs()[0])
	for _, step := range []struct {
		request string
		status  int
		words   string
	}{
		{`POST snowflakes/posts/ids`, 404, `no snowflake named`},
		{`PUT snowflakes/posts`, 201, `"layout":"time:41,worker:10,sequence:12","epoch":"2025-01-01T00:00:00Z","tick":"1ms","fields":{},"max_ttl":"60s","workers":"0-1023"`},
		{`PUT snowflakes/posts {"layout": "Time:41, worker:10, sequence:12", "epoch": 1735689600000, "max_ttl": "1m", "fields": {}}`, 200, `"expires":"2094-09-07T15:47:35.552Z","ids_per_second":4096000`},
		{`PUT snowflakes/posts tick=10ms`, 409, `conflict`},
		{`PUT snowflakes/posts workers=1-5`, 409, `only be widened`},
		{`PUT snowflakes/bad epoch=2999-01-01`, 400, `in the future`},
		{`PUT snowflakes/bad layout=time:20,worker:10,sequence:12`, 400, `ran out`},
		{`PUT snowflakes/bad layout=time:43,worker:10,sequence:12`, 400, `more than 64 bits`},
		{`PUT snowflakes/bad workers=8`, 400, `workers must be a range`},
		{`PUT snowflakes/bad workers=9-8`, 400, `workers must be a range`},
		{`PUT snowflakes/bad workers=0-1024`, 400, `within 0-1023`},
		{`PUT snowflakes/bad {"max_ttl": 60}`, 400, `with its unit`},
		{`PUT snowflakes/bad {"epoch": true}`, 400, `epoch`},
		{`PUT snowflakes/bad {"fields": {"shard": 1}}`, 400, `no field \"shard\"`},
		{`GET snowflakes/bad`, 404, `not_found`},

		{`PUT snowflakes/twitter layout=twitter&workers=3-9`, 201, `"worker_count":7`},
		{`PUT snowflakes/discord layout=discord&fields=process=0`, 201, `"fields":{"process":0}`},
		{`PUT snowflakes/instagram layout=instagram`, 201, `"worker_count":0`},
		{`PUT snowflakes/sonyflake layout=sonyflake`, 201, `"ids_per_second":25600`},
		{`GET snowflakes/twitter/ids/1541815603606036480`, 200, `"unix_ms":1656432460105,"fields":{"datacenter":11,"sequence":0,"worker":26}`},
		{`GET snowflakes/discord/ids/175928847299117063`, 200, `"unix_ms":1462015105796,"fields":{"process":0,"sequence":7,"worker":1}`},
		{`GET snowflakes/instagram/ids/11637205501278089`, 200, `"unix_ms":1315607284721,"fields":{"sequence":905,"shard":1341}`},
		{`GET snowflakes/sonyflake/ids/133591991580950539`, 200, `"unix_ms":1489156632030,"fields":{"sequence":5,"worker":11}`},
		{`GET snowflakes/posts/ids/-1`, 400, `not a snowflake`},
		{`GET snowflakes?limit=1`, 200, `"next_page":"discord"`},

		{`POST snowflakes/twitter/ids {"fields": {"datacenter": "31"}}`, 200, `{"ids":["`},
		{`POST snowflakes/twitter/ids fields=Datacenter:31`, 200, `{"ids":["`},
		{`POST snowflakes/twitter/ids fields={"datacenter":31}`, 200, `{"ids":["`},
		{`POST snowflakes/twitter/ids`, 400, `datacenter needs a value`},
		{`POST snowflakes/twitter/ids fields=datacenter=32`, 400, `holds 0 to 31`},
		{`POST snowflakes/twitter/ids {"fields": {"datacenter": 1, "datacenter": 2}}`, 400, `twice`},
		{`POST snowflakes/twitter/ids {"fields": {"datacenter": 1.5}}`, 400, `whole number`},
		{`POST snowflakes/twitter/ids {"fields": [1]}`, 400, `fields must be like`},
		{`POST snowflakes/twitter/ids fields=datacenter=1,worker=1`, 400, `not the caller's`},
		{`POST snowflakes/discord/ids fields=process=1`, 400, `fixed at 0`},
		{`POST snowflakes/posts/ids count=10001`, 400, `count`},
		{`PUT snowflakes/slow layout=time:41,worker:1,sequence:1&tick=1s`, 201, `"ids_per_second":2`},
		{`POST snowflakes/slow/ids count=11`, 400, `from 1 to 10:`},

		{`POST snowflakes/instagram/leases`, 400, `no worker field`},
		{`POST snowflakes/posts/leases ttl=61s`, 400, `max_ttl`},
		{`POST snowflakes/posts/leases ttl=0s`, 400, `from 1s`},
		{`POST snowflakes/posts/leases/guess/renew`, 409, `lease_lost`},
		{`GET snowflakes/posts/leases`, 200, `{"leases":[]}`},

		{`DELETE snowflakes/twitter`, 204, ``},
		{`POST snowflakes/twitter/ids fields=datacenter=1`, 410, `retired`},
		{`POST snowflakes/twitter/leases`, 410, `retired`},
		{`GET snowflakes/twitter/ids/1541815603606036480`, 200, `1656432460105`},
		{`POST snowflakes/twitter/encrypt ids=1,2`, 200, `{"public_ids":["`},
		{`PUT snowflakes/twitter layout=twitter`, 200, `"workers":"3-9","retired":false`},
		{`POST snowflakes/twitter/ids fields=datacenter=1`, 200, `{"ids":["`},

		{`POST sequences/posts/encrypt ids=1`, 404, `no sequence named`},
		{`POST snowflakes/posts/encrypt`, 400, `ids is required`},
		{`POST snowflakes/posts/encrypt {"ids": []}`, 400, `1 to 10000 values`},
		{`POST snowflakes/posts/encrypt {"ids": [9223372036854775808]}`, 400, `whole number`},
		{`POST snowflakes/posts/decrypt public_ids=short`, 400, `11 letters and digits`},
		{`POST snowflakes/posts/decrypt {"public_ids": [12345678901]}`, 400, `list of strings`},

		{`POST ids/uuid5`, 404, `choose one of`},
		{`POST ids/ulid count=0`, 400, `count`},
		{`POST ids/typeid {"prefix": "cus"}`, 200, `{"ids":["cus_0`},
		{`POST ids/typeid prefix=Cus`, 400, `letters from a to z`},
		{`POST ids/ulid prefix=cus`, 400, `only a typeid`},
		{`GET decode/cus_01h455vb4pex5vsknk084sn02q`, 200, `"format":"typeid","prefix":"cus","uuid":"01890a5d-ac96-774b-bcce-b302099a8057"`},
		{`GET decode/01arz3ndektsv4rrffq69g5fav`, 200, `"format":"ulid","time":"2016-07-30T23:54:10.259Z"`},
		{`GET decode/20971528192?epoch=1700000000000`, 200, `"unix_ms":1700000005000,"fields":{"sequence":0,"worker":2}`},
		{`GET decode/175928847299117063`, 400, `give a layout`},
	} {
		node.expect(t, step.request, step.status, step.words)
	}
	for _, path := range []string{"snowflakes/posts/ids", "snowflakes/posts/leases", "ids/uuid4"} {
		node.expect(t, "POST "+path, 400, "Idempotency-Key", "Idempotency-Key: k")
	}
	if text := node.ask(t, "POST ids/objectid count=2", "Accept: text/plain").Body; len(text) != 2*25 || strings.Count(text, "\n") != 2 {
		t.Errorf("as text: %q", text)
	}
}

func TestVanishedHoldersWorkersComeBack(t *testing.T) {
	t.Parallel()
	node := flakeNode(servertest.Start(t, 1).URLs()[0])
	node.expect(t, "PUT snowflakes/s layout=time:41,worker:3,sequence:12", 201, "")
	vanished := map[int64]flakeReply{}
	lease := func(ttl string) (reply flakeReply) {
		testkit.Eventually(t, func() error {
			if reply = node.ask(t, "POST snowflakes/s/leases ttl="+ttl); reply.Status != http.StatusOK {
				return fmt.Errorf("%s", reply.Body)
			}
			return nil
		})
		if old := vanished[reply.Worker]; reply.FromMS < old.UntilMS {
			t.Errorf("%s overlaps %s", reply.Body, old.Body)
		}
		return reply
	}
	for range 16 {
		reply := lease("1s")
		vanished[reply.Worker] = reply
	}
	var live flakeReply
	for range 8 {
		live = lease("60s")
	}
	node.expect(t, "POST snowflakes/s/leases", 409, "no_free_worker")

	// The holder that lost the worker can do its successor no harm.
	lost := "snowflakes/s/leases/" + vanished[live.Worker].Lease
	node.expect(t, "POST "+lost+"/renew", 409, "lease_lost")
	node.expect(t, "DELETE "+lost+"?last_ms=0", 409, "lease_lost")
	node.expect(t, "POST snowflakes/s/leases/"+live.Lease+"/renew", 200, fmt.Sprintf(`"worker":%d,"from_ms":%d`, live.Worker, live.FromMS))
	if list := node.expect(t, "GET snowflakes/s/leases", 200, fmt.Sprint(live.FromMS)); strings.Contains(list.Body, live.Lease) {
		t.Errorf("the list shows a secret: %s", list.Body)
	}
	lastMS := live.FromMS + 900
	node.expect(t, fmt.Sprintf("DELETE snowflakes/s/leases/%s?last_ms=%d", live.Lease, lastMS), 204, "")
	if next := lease("1s"); next.Worker != live.Worker || next.FromMS <= lastMS {
		t.Errorf("after a release at %d: %s", lastMS, next.Body)
	}
}

func TestALayoutRunsOutWithAnError(t *testing.T) {
	t.Parallel()
	node := flakeNode(servertest.Start(t, 1).URLs()[0])
	// 64 bits, so the end of each is the sign bit: 2^20 ms after an epoch set to make that soon.
	epoch := func() int64 { return time.Now().Add(3*time.Second).UnixMilli() - 1<<20 }
	var both sync.WaitGroup
	for name, layout := range map[string]string{"leased": "time:21,worker:31,sequence:12", "logged": "time:21,shard:31,sequence:12&fields=shard=1"} {
		both.Go(func() {
			node.expect(t, fmt.Sprintf("PUT snowflakes/%s epoch=%d&layout=%s", name, epoch(), layout), 201, "")
			for last := int64(0); ; time.Sleep(time.Millisecond) {
				reply := node.ask(t, "POST snowflakes/"+name+"/ids")
				if reply.Status != http.StatusOK {
					node.expect(t, "POST snowflakes/"+name+"/ids", 409, "exhausted")
					return
				}
				id, err := strconv.ParseInt(reply.IDs[0], 10, 64)
				if err != nil || id <= last {
					t.Errorf("%s after %d", reply.Body, last)
					return
				}
				last = id
			}
		})
	}
	both.Wait()
}

func TestSnowflakesThroughFailures(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 3)
	node := func(i int) flakeNode { return flakeNode(cluster.URLs()[i%3]) }
	node(0).expect(t, "PUT snowflakes/leased workers=0-2&max_ttl=1h", 201, "")
	node(0).expect(t, "PUT snowflakes/logged layout=instagram", 201, "")
	seen, last := map[string]bool{}, int64(0)
	draw := func() {
		for i := range 6 {
			for _, id := range node(i).expect(t, "POST snowflakes/leased/ids count=50", 200, "").IDs {
				if seen[id] {
					t.Errorf("%s was issued twice", id)
				}
				seen[id] = true
			}
			for _, text := range node(i).expect(t, fmt.Sprintf("POST snowflakes/logged/ids count=1500&fields=shard=%d", 9-i), 200, "").IDs {
				id, _ := strconv.ParseInt(text, 10, 64)
				if id <= last {
					t.Fatalf("%d came after %d", id, last)
				}
				last = id
			}
		}
	}
	draw()
	// There is no worker to spare, so the node must have released its own.
	cluster.Restart(cluster.Leader())
	draw()

	public := node(0).expect(t, "POST snowflakes/leased/encrypt ids=42", 200, "").PublicIDs
	cluster.Stop(1)
	cluster.Stop(2)
	node(0).expect(t, "POST snowflakes/leased/ids", 200, `{"ids":["`)
	node(0).expect(t, "POST ids/uuid7", 200, `{"ids":["`)
	node(0).expect(t, "POST snowflakes/leased/decrypt public_ids="+strings.Join(public, ","), 200, `{"ids":["42"]}`)
}
