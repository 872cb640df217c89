package httpapi_test

import (
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestFormats(t *testing.T) {
	t.Parallel()
	play(t, servertest.Start(t, 3, steady).URLs(), `
		PUT /v1/sequences/invoices | {"partitioned": true, "format": "{partition}{id}"}
		  400 the same text
		PUT /v1/sequences/invoices | {"partitioned": true, "format": "INV-{partition}-{id:6}{luhn}", "start": 123}
		  201 "format":"INV-{partition}-{id:6}{luhn}" && !ledger
		POST /v1/sequences/invoices/blocks Idempotency-Key:k | partition=2026&size=2
		  200 {"first":"123","last":"124","first_formatted":"INV-2026-0001230","last_formatted":"INV-2026-0001248","step":1,"size":2}
		POST /v1/sequences/invoices/blocks Idempotency-Key:k | partition=2026&size=2
		  200 Idempotent-Replayed && "first_formatted":"INV-2026-0001230"
		POST /v1/sequences/invoices/blocks | {"partition": "a\"b"}
		  200 "first_formatted":"INV-a\"b-0001230"
		POST /v1/sequences/invoices/blocks | partition=%FF
		  400 UTF-8
		GET /v1/sequences/invoices/parse?text=+inv-2026-0001230
		  200 {"id":"123","partition":"2026"}
		GET /v1/sequences/invoices/parse?text=INV-2026-0001330
		  400 check digit
		GET /v1/sequences/invoices/parse
		  400 text is required
		PUT /v1/sequences/orders
		  201 !format
		GET /v1/sequences/orders/parse?text=1
		  400 has no format
		POST /v1/sequences/orders/ids
		  200 {"ids":["1"]}
		PUT /v1/sequences/orders | format=O{id:3}
		  200 "format":"O{id:3}"
		PUT /v1/sequences/orders | format=O{id:4}
		  409 never changes
		POST /v1/sequences/orders/ids | count=2
		  200 {"ids":["2","3"],"formatted":["O002","O003"]}
		POST /v1/sequences/orders/ids
		  200 "formatted":["O
		POST /v1/sequences/orders/ids Accept:text/plain
		  200 !O0`)
}

func TestLedgers(t *testing.T) {
	t.Parallel()
	fourRows := func(c *server.Config) { c.Cluster.Limits = fsm.DefaultLimits(); c.Cluster.Limits.LedgerRows = 4 }
	play(t, servertest.Start(t, 3, steady, fourRows).URLs(), `
		PUT /v1/sequences/invoices | {"partitioned": true, "ledger": true}
		  201 "ledger":true,"ledger_rows":0
		GET /v1/sequences/invoices/ledger
		  200 {"grants":[]}
		POST /v1/sequences/invoices/blocks | partition=2026
		  400 needs an idempotency key
		POST /v1/sequences/invoices/blocks Idempotency-Key:order-7 | partition=2026
		  200 "first":"1"
		POST /v1/sequences/invoices/advance | {"partitions": {"2026": 9}}
		  200 "ledger_rows":2
		GET /v1/sequences/invoices/ledger?partition=2026&limit=1
		  200 {"partition":"2026","first":"1","last":"1","key":"order-7","time":"20 && "next_page":"2" && !advance
		GET /v1/sequences/invoices/ledger?partition=2026&page=2
		  200 "first":"2","last":"9","skipped":"advance","time":"20 && !order-7 && !next_page
		GET /v1/sequences/invoices/ledger?id=5
		  200 advance && !order-7
		GET /v1/sequences/invoices/ledger?key=order-7
		  200 order-7 && !advance
		GET /v1/sequences/invoices/ledger?page=x
		  400 next_page
		PUT /v1/sequences/receipts | ledger=true&start=10&format=R{id}
		  201 "ledger":true
		POST /v1/sequences/receipts/ids
		  400 needs an idempotency key
		POST /v1/sequences/receipts/blocks
		  400 needs an idempotency key
		POST /v1/sequences/receipts/blocks Idempotency-Key:a | size=1
		  200 "first_formatted":"R10"
		POST /v1/sequences/receipts/blocks Idempotency-Key:b | size=1
		  409 "code":"limit_reached" && --max-ledger-rows
		DELETE /v1/sequences/receipts
		  204
		GET /v1/sequences/receipts/ledger
		  200 [{"first":"1","last":"9","first_formatted":"R1","last_formatted":"R9","skipped":"start" && "key":"a"`)
}
