package httpapi_test

import (
	"strings"
	"testing"

	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// steady keeps a busy machine from causing an election, which may burn IDs.
func steady(c *server.Config) { c.Cluster.ElectionTimeout = 12e9 }

func TestSequences(t *testing.T) {
	t.Parallel()
	urls := servertest.Start(t, 3, steady).URLs()
	for name, transcript := range map[string]string{
		"blocks": `
			POST /v1/sequences/orders/blocks
			  404 "code":"not_found" && application/problem+json && "status":404 && "title":"Not Found"
			PUT /v1/sequences/orders
			  201 "start":"1","step":1,"max":"9223372036854775807","max_block":10000000,"keep_keys":100000
			PUT /v1/sequences/orders | {"start": "1"}
			  200 "next":"1"
			PUT /v1/sequences/orders | {"start": 2}
			  409 "code":"conflict"
			POST /v1/sequences/orders/blocks
			  200 {"first":"1","last":"1000","step":1,"size":1000} && Cache-Control: no-store
			POST /v1/sequences/orders/blocks Accept:text/plain | size=10
			  200 1001 1 1010
			POST /v1/sequences/orders/blocks Accept:application/json,text/plain,*/* | size=1
			  200 "first":"1011"
			POST /v1/sequences/orders/blocks | size=10000001
			  400 max_block
			POST /v1/sequences/orders/blocks | partition=a
			  400 not partitioned
			POST /v1/sequences/orders/advance | {"past": "5000000"}
			  200 "next":"5000001"
			POST /v1/sequences/orders/advance | {"past": 7}
			  200 "next":"5000001"
			POST /v1/sequences/orders/advance
			  400 past is required
			GET /v1/sequences/orders
			  200 "next":"5000001","used":"5000000","remaining":"9223372036849775807"`,
		"the end": `
			PUT /v1/sequences/int32 | {"start": 2147483638, "max": 2147483647}
			  201 "remaining":"10"
			POST /v1/sequences/int32/blocks?size=100
			  409 "code":"exhausted" && has 10 IDs left
			POST /v1/sequences/int32/blocks?size=10
			  200 "first":"2147483638","last":"2147483647"
			POST /v1/sequences/int32/blocks?size=1
			  409 "code":"exhausted"
			POST /v1/sequences/int32/ids
			  409 "code":"exhausted"
			GET /v1/sequences/int32
			  200 "remaining":"0" && !"next"
			PUT /v1/sequences/int32 | {"start": 2147483638, "max": 2147483649}
			  200 "next":"2147483648"
			POST /v1/sequences/int32/ids
			  200 {"ids":["2147483648"]}
			POST /v1/sequences/int32/ids
			  200 {"ids":["2147483649"]}`,
		"large numbers are exact": `
			PUT /v1/sequences/big | {"start": 9007199254740993, "step": 2}
			  201 "start":"9007199254740993"
			POST /v1/sequences/big/ids | {"count": "2"}
			  200 {"ids":["9007199254740993","9007199254740995"]}
			PUT /v1/sequences/top | {"start": "9223372036854775806"}
			  201
			POST /v1/sequences/top/ids?count=2 Accept:text/plain
			  200 9223372036854775807`,
		"keys and partitions": `
			PUT /v1/sequences/chat | partitioned=true
			  201 "partitions":0 && !"next"
			POST /v1/sequences/chat/blocks Idempotency-Key:k | partition=a
			  200 "first":"1","last":"1" && !Idempotent-Replayed
			POST /v1/sequences/chat/blocks Idempotency-Key:k | {"partition": "a", "size": 1}
			  200 "first":"1","last":"1" && Idempotent-Replayed: true
			POST /v1/sequences/chat/blocks Idempotency-Key:k | partition=a&size=2
			  422 "code":"key_mismatch"
			POST /v1/sequences/chat/blocks Idempotency-Key:k | partition=b&size=2
			  200 "first":"1","last":"2"
			POST /v1/sequences/chat/blocks | partition=a
			  200 "first":"2" && !Idempotent-Replayed
			GET /v1/sequences/chat?partition=a
			  200 "partitions":2,"partition":"a","next":"3"
			POST /v1/sequences/chat/blocks
			  400 give a partition
			POST /v1/sequences/chat/ids
			  400 is partitioned
			POST /v1/sequences/chat/ids Idempotency-Key:k
			  400 takes no Idempotency-Key
			POST /v1/sequences/chat/blocks Idempotency-Key: | partition=a
			  400 1 to 128 bytes
			POST /v1/sequences/chat/blocks Idempotency-Key:` + strings.Repeat("k", 129) + ` | partition=a
			  400 1 to 128 bytes
			POST /v1/sequences/chat/blocks | partition=` + strings.Repeat("p", 257) + `
			  400 1 to 256 bytes`,
		"retirement": `
			PUT /v1/sequences/old
			  201
			POST /v1/sequences/old/blocks
			  200 "last":"1000"
			DELETE /v1/sequences/old
			  204
			POST /v1/sequences/old/blocks
			  410 "code":"retired"
			POST /v1/sequences/old/ids
			  410 "code":"retired"
			GET /v1/sequences/old
			  200 "retired":true
			PUT /v1/sequences/old | step=2
			  409 "code":"conflict"
			PUT /v1/sequences/old
			  200 "retired":false
			POST /v1/sequences/old/ids
			  200 {"ids":["1001"]}`,
	} {
		t.Run(name, func(t *testing.T) { play(t, urls, transcript) })
	}
	play(t, urls, `
		GET /v1/sequences?limit=2
		  200 "name":"big" && "name":"chat" && "next_page":"chat" && !int32
		GET /v1/sequences?page=chat
		  200 "name":"int32" && "name":"top" && !"name":"chat" && !next_page`)
}

func TestConventions(t *testing.T) {
	t.Parallel()
	urls := servertest.Start(t, 1).URLs()
	const blocks = "POST /v1/sequences/s/blocks"
	play(t, urls, "PUT /v1/sequences/s\n201")

	for _, bad := range []struct{ request, want string }{
		{blocks + "?siz=1", `400 "code":"invalid" && unknown parameter \"siz\"; this route takes size, partition`},
		{blocks + ` | {"Size": 1}`, `400 unknown parameter \"Size\"`},
		{blocks + "?size=1&size=1", `400 \"size\" is given twice`},
		{blocks + `?size=1 | {"size": 1}`, `400 \"size\" is given twice`},
		{blocks + ` | {"size": 1, "s\u0069ze": 2}`, `400 \"size\" is given twice`},
		{blocks + ` | {"size": 1.5}`, "400 size must be a whole number"},
		{blocks + ` | {"size": true}`, "400 size must be a whole number"},
		{blocks + ` | {"size": [1]}`, "400 size must be a whole number"},
		{blocks + ` | {"size": 0}`, "400 size must be a whole number"},
		{blocks + ` | size=`, "400 size must be a whole number"},
		{blocks + ` | size=99999999999999999999`, "400 size must be a whole number"},
		{blocks + ` | {"partition": 7}`, "400 partition must be a string"},
		{blocks + ` | {"size": 1`, "400 not valid JSON"},
		{blocks + ` | {"size": 1} {}`, "400 not valid JSON"},
		{blocks + ` | size=%zz`, "400 hex digits"},
		{blocks + " | {" + strings.Repeat(" ", 1<<20) + "}", `413 "code":"too_large"`},
		{"POST /v1/sequences/s/ids?count=10001", "400 count must be a whole number from 1 to 10000"},
		{"GET /v1/sequences/s/blocks", `405 "code":"method_not_allowed" && Allow: POST`},
		{"GET /v1/sequences//../s", `404 "code":"not_found"`},
		{"GET /v2", `404 "code":"not_found"`},
		{"PUT /v1/sequences/-x", "400 not a valid name"},
		{"PUT /v1/sequences/a%2Fb", "400 not a valid name"},
		{"PUT /v1/sequences/%3Cb%3E%0A", "400 !<b>"},
		{"PUT /v1/sequences/x | step=9007199254740992", "400 step must be"},
		{"PUT /v1/sequences/x | start=-1", "400 start must be"},
		{"PUT /v1/sequences/x | start=5&max=4", "400 max must not be below start"},
		{"PUT /v1/sequences/x | partitioned=maybe", "400 partitioned must be true or false"},
	} {
		play(t, urls, bad.request+"\n"+bad.want)
	}
	play(t, urls, "GET /v1/sequences\n"+`200 "used":"0" && !"name":"x"`)

	for _, same := range []string{
		"?size=7", " | size=7", ` | {"size":7}`, ` | {"size": "7", "partition": null}`, " | \ufeff \r\t{\"size\" : 7}\r", " | size=7\r",
		" Content-Type:application/json | size=7", "/?size=%207", " | \xff\xfe{\x00\"\x00s\x00i\x00z\x00e\x00\"\x00:\x007\x00}\x00",
	} {
		play(t, urls, blocks+same+"\n"+`200 "size":7}`)
	}
}

func TestMemoryOutlastsTheQuorum(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 3)
	node := c.URLs()[:1]
	play(t, node, "PUT /v1/sequences/s\n201\nPOST /v1/sequences/s/ids\n200")
	c.Stop(1)
	c.Stop(2)
	play(t, node, `
		POST /v1/sequences/s/ids?count=30
		  200
		GET /readyz
		  503 "code":"no_quorum" && Retry-After: 1
		GET /livez
		  200
		GET /v1/nodes
		  200 "failures_to_spare":-1 && missing: n2, n3
		POST /v1/sequences/s/ids?count=30
		  503 "code":"no_quorum"`)
}

func TestANodesOwnRetryKeysPushOutNoCallers(t *testing.T) {
	t.Parallel()
	play(t, servertest.Start(t, 1).URLs(), `
PUT /v1/sequences/chat?partitioned=true&keep_keys=1
  201
POST /v1/sequences/chat/blocks?partition=p Idempotency-Key:mine
  200 "first":"1"
POST /v1/sequences/chat/blocks?partition=p
  200 "first":"2"
POST /v1/sequences/chat/blocks?partition=p Idempotency-Key:mine
  200 "first":"1"
PUT /v1/codespaces/links?keep_keys=1
  201
POST /v1/codespaces/links/aliases?alias=launch Idempotency-Key:mine
  201
POST /v1/codespaces/links/aliases?alias=other
  201
POST /v1/codespaces/links/aliases?alias=launch Idempotency-Key:mine
  201 Idempotent-Replayed`)
}

func TestAChangeUnderAnOldRevisionIsRefused(t *testing.T) {
	t.Parallel()
	play(t, servertest.Start(t, 1).URLs(), `
PUT /v1/sequences/s Ticketd-Revision:0
  201
PUT /v1/sequences/s Ticketd-Revision:0
  200
DELETE /v1/sequences/s Ticketd-Revision:0
  412 "outdated" && Ticketd-Revision:
DELETE /v1/sequences/s Ticketd-Revision:soon
  400 must be 0, or the number
POST /v1/sequences/s/blocks
  200
DELETE /v1/sequences/s Ticketd-Revision:1000
  204
PUT /v1/sequences/s
  200`)
}
