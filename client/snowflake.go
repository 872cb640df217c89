package client

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// SnowflakeConfig defines a snowflake. A zero field takes the preset's value, or
// the server's default.
type SnowflakeConfig struct {
	// Layout is twitter, discord, instagram or sonyflake, or lists bit fields
	// from the top. The default is "time:41,worker:10,sequence:12".
	Layout string `json:"layout,omitempty"`
	// Epoch is RFC 3339, a date or Unix milliseconds; default "2025-01-01".
	Epoch   string           `json:"epoch,omitempty"`
	Tick    string           `json:"tick,omitempty"`    // the unit of the time field; default "1ms"
	MaxTTL  string           `json:"max_ttl,omitempty"` // the longest lease; default "60s"
	Workers string           `json:"workers,omitempty"` // those that may be leased, such as "32-1023"; default all
	Fields  map[string]int64 `json:"fields,omitempty"`  // fields that have one value, such as a datacenter
}

// Snowflake is a snowflake's definition, with all defaults spelled out, and what it has left.
type Snowflake struct {
	Name string `json:"name"`
	SnowflakeConfig
	Retired bool `json:"retired"`

	Expires time.Time `json:"expires"` // when the layout runs out
	// IDsPerSecond is the most for one worker, or in all if the layout has none.
	IDsPerSecond float64 `json:"ids_per_second"`
	WorkerCount  int64   `json:"worker_count"`
	FreeWorkers  int64   `json:"free_workers"`
}

// Lease is a worker and the Unix milliseconds, from FromMS up to but not
// including UntilMS, that its holder may stamp.
type Lease struct {
	Worker  int64 `json:"worker"`
	FromMS  int64 `json:"from_ms"`
	UntilMS int64 `json:"until_ms"`
}

// DecodedSnowflake is what an ID says about itself.
type DecodedSnowflake struct {
	Time   time.Time        `json:"time"`
	Fields map[string]int64 `json:"fields"` // all but the time
}

// CreateSnowflake creates a snowflake, or succeeds if it exists with this
// definition. It can widen Workers and bring back a retired snowflake; any other
// difference is [ErrConflict]. It is for an admin, and not for a program's every start.
func (c *Client) CreateSnowflake(ctx context.Context, name string, config SnowflakeConfig) (Snowflake, error) {
	return call[Snowflake](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("snowflakes", name), Body: config, Change: true})
}

// Snowflake describes a snowflake. The answer is never stale.
func (c *Client) Snowflake(ctx context.Context, name string) (Snowflake, error) {
	return call[Snowflake](ctx, c, get("snowflakes", name))
}

// Snowflakes lists every snowflake by name, retired ones too.
func (c *Client) Snowflakes(ctx context.Context) ([]Snowflake, error) {
	return listAll[Snowflake](ctx, c, "snowflakes")
}

// SnowflakePage is [Client.SequencePage] for snowflakes.
func (c *Client) SnowflakePage(ctx context.Context, page string, limit int) (items []Snowflake, next string, err error) {
	return listPage[Snowflake](ctx, c, "snowflakes", page, limit)
}

// DeleteSnowflake retires a snowflake. A [SnowflakeGenerator] stops when it next
// tries to renew its lease.
func (c *Client) DeleteSnowflake(ctx context.Context, name string) error {
	return c.send(ctx, httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path("snowflakes", name), Change: true})
}

// SnowflakeIDs takes count IDs, 10,000 at most, from a node. fields has a value
// for each field of the layout that is neither time, worker or sequence nor
// fixed by the definition, and is nil if there are none.
func (c *Client) SnowflakeIDs(ctx context.Context, name string, count int, fields map[string]int64) ([]int64, error) {
	body := struct {
		Count  int              `json:"count"`
		Fields map[string]int64 `json:"fields,omitempty"`
	}{count, fields}
	return c.takeIDs(ctx, post(body, "snowflakes", name, "ids"), count)
}

// DecodeSnowflake asks the cluster for the time and fields in an ID.
// [SnowflakeGenerator.Layout] does the same in this process.
func (c *Client) DecodeSnowflake(ctx context.Context, name string, id int64) (DecodedSnowflake, error) {
	return call[DecodedSnowflake](ctx, c, get("snowflakes", name, "ids", strconv.FormatInt(id, 10)))
}

// Leases lists the leases of a snowflake that are held, by worker.
func (c *Client) Leases(ctx context.Context, name string) ([]Lease, error) {
	reply, err := call[struct{ Leases []Lease }](ctx, c, get("snowflakes", name, "leases"))
	return reply.Leases, err
}
