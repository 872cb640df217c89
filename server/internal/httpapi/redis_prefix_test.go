package httpapi_test

import (
	"testing"

	"github.com/ticketd/ticketd/server/servertest"
)

func TestRedisPrefix(t *testing.T) {
	t.Parallel()
	play(t, servertest.Start(t, 1, steady).URLs(), `
		PUT /v1/sequences/invoices | {"redis_prefix": "invoice:"}
		  400 needs a partitioned sequence
		PUT /v1/sequences/invoices | {"partitioned": true, "redis_prefix": "invoice:"}
		  201 "redis_prefix":"invoice:"
		GET /v1/sequences
		  200 "redis_prefix":"invoice:"
		PUT /v1/sequences/bills | {"partitioned": true, "redis_prefix": "invoice:acme:"}
		  409 "code":"conflict"
		PUT /v1/sequences/invoice:acme
		  409 "code":"conflict"
		PUT /v1/sequences/orders
		  201 !redis_prefix`)
}
