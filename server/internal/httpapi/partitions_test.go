package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/server/servertest"
)

func (s *specTour) partitions() {
	s.visit(201, `PUT /v1/sequences/bills {"partitioned": true, "headroom": "500"}`)
	s.visit(200, `POST /v1/sequences/bills/close {"prefix": "old"}`)
	s.visit(200, `POST /v1/sequences/bills/reopen {"prefix": "old"}`)
	s.visit(200, `POST /v1/sequences/bills/close {"prefix": "old"}`)
	s.visit(200, `POST /v1/sequences/bills/forget {"prefix": "old"}`)
	s.visit(200, "POST /v1/sequences/bills/freeze")
	s.visit(200, `POST /v1/sequences/bills/advance {"partitions": {"a": "5", "b": "6"}}`)
	s.visit(200, `POST /v1/sequences/bills/advance {"partitions": {"a": "1"}}`)
	s.visit(200, `POST /v1/sequences/bills/advance {"partitions": {"a": "1", "c": "9223372036854775807"}, "dry_run": true}`)
	s.visit(200, "GET /v1/sequences/bills/partitions?limit=1")
	s.visit(200, "POST /v1/sequences/bills/resume")
}

// manyPartitions returns the body of an advance, with names of the given length.
func manyPartitions(count, length int) string {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`"%0*d": "1000000000000000000"`, length, i)
	}
	return `{"partitions": {` + strings.Join(members, ", ") + "}}"
}

func TestPartitionsFreezesAndHeadroom(t *testing.T) {
	t.Parallel()
	urls := servertest.Start(t, 3, steady).URLs()
	for name, transcript := range map[string]string{
		"advance and list": `
			GET /v1/sequences/inv/partitions
			  404 "code":"not_found"
			PUT /v1/sequences/inv | partitioned=true&max=1000
			  201 "partitions":0
			GET /v1/sequences/inv/partitions?page=
			  200 {"partitions":[]}
			POST /v1/sequences/inv/advance | {"partitions": {"bolt": 1000, "acme:2026": "123", "acme:2025": "9", "acme:2026": 5}}
			  200 "partitions":3 && !ahead
			GET /v1/sequences/inv/partitions
			  200 {"partitions":[{"partition":"acme:2025","next":"10"},{"partition":"acme:2026","next":"124"},{"partition":"bolt"}]}
			GET /v1/sequences/inv/partitions?prefix=acme:&limit=1
			  200 {"partitions":[{"partition":"acme:2025","next":"10"}],"next_page":"YWNtZToyMDI1"}
			GET /v1/sequences/inv/partitions?prefix=acme:&limit=1&page=YWNtZToyMDI1
			  200 {"partitions":[{"partition":"acme:2026","next":"124"}]}
			POST /v1/sequences/inv/advance | {"partitions": {"acme:2026": "100", "acme:2025": "9"}}
			  200 "ahead":[{"partition":"acme:2026","next":"124"}]
			POST /v1/sequences/inv/advance | {"partitions": {"acme:2026": "1", "new": "500", "most": "501"}, "dry_run": true}
			  200 "partitions":3 && "ahead":[{"partition":"acme:2026" && "new":2 && "drained":[{"partition":"most","next":"1"}]
			POST /v1/sequences/inv/advance | {"past": "1", "partition": "new", "dry_run": true}
			  400 dry_run needs partitions
			GET /v1/sequences/inv/partitions?page=acme:2025
			  400 next_page
			GET /v1/sequences/inv/partitions?limit=1001
			  400 limit
			POST /v1/sequences/inv/advance | {"partitions": {"new": "1", "x": "1,234"}}
			  400 partition \"x\" && 1,234
			POST /v1/sequences/inv/advance | {"partitions": {"new": "1", "x": null}}
			  400 whole number
			POST /v1/sequences/inv/advance | {"partitions": {"new": "1", "": "1"}}
			  400 1 to 256 bytes
			POST /v1/sequences/inv/advance | {"partitions": {"new": "1"}, "past": 4}
			  400 one or the other
			POST /v1/sequences/inv/advance | {"partitions": {}}
			  400 1 to 10000
			POST /v1/sequences/inv/advance | partitions=
			  400 must be an object
			GET /v1/sequences/inv
			  200 "partitions":3`,
		"sizes": `
			PUT /v1/sequences/big | partitioned=true
			  201
			POST /v1/sequences/big/advance | ` + manyPartitions(10_001, 5) + `
			  400 more than 10000
			POST /v1/sequences/big/advance | ` + manyPartitions(1, 257) + `
			  400 has 257
			POST /v1/sequences/big/advance | ` + manyPartitions(10_000, 75) + `
			  200 "partitions":10000`,
		"freeze": `
			PUT /v1/sequences/cold
			  201 "frozen":false
			POST /v1/sequences/cold/ids
			  200
			POST /v1/sequences/cold/freeze Ticketd-Revision:0
			  412 "code":"outdated"
			POST /v1/sequences/cold/freeze
			  200 "frozen":true
			POST /v1/sequences/cold/ids
			  409 "code":"frozen"
			POST /v1/sequences/cold/blocks
			  409 "code":"frozen" && /v1/sequences/cold/resume
			PUT /v1/sequences/cold
			  200 "frozen":true
			POST /v1/sequences/cold/advance | past=5000
			  200 "next":"5001"
			POST /v1/sequences/cold/resume Ticketd-Revision:0
			  412 "code":"outdated"
			POST /v1/sequences/cold/resume
			  200 "frozen":false
			POST /v1/sequences/cold/ids
			  200 ["5001"]`,
		"headroom without an archive": `
			PUT /v1/sequences/roomy
			  201 !headroom && !horizon
			PUT /v1/sequences/roomy | headroom=0
			  400 headroom must be
			PUT /v1/sequences/roomy | {"headroom": 500}
			  200 "headroom":"500" && !horizon
			PUT /v1/sequences/roomy
			  200 "headroom":"500"
			PUT /v1/codespaces/roomy
			  201 !headroom && !horizon
			PUT /v1/codespaces/roomy | {"headroom": "9000"}
			  200 "headroom":"9000" && !horizon
			PUT /v1/codespaces/roomy
			  200 "headroom":"9000"`,
	} {
		t.Run(name, func(t *testing.T) { play(t, urls, transcript) })
	}
}
