package httpapi

import (
	"crypto/rand"
	"math"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
)

const defaultMaxTTL = time.Minute

func init() {
	register(
		route{method: "POST", path: "/v1/snowflakes/{name}/ids", params: []string{"count", "fields"}, access: auth.Issue, key: keyRefused, handle: snowflakeIDs},
		route{method: "GET", path: "/v1/snowflakes/{name}/ids/{id}", access: auth.Read, handle: decodeSnowflake},
		route{method: "POST", path: "/v1/snowflakes/{name}/leases", params: []string{"ttl"}, access: auth.Issue, key: keyRefused, handle: takeLease},
		route{method: "POST", path: "/v1/snowflakes/{name}/leases/{lease}/renew", access: auth.Issue, key: keyRefused, handle: renewLease},
		route{method: "DELETE", path: "/v1/snowflakes/{name}/leases/{lease}", params: []string{"last_ms"}, access: auth.Issue, handle: releaseLease},
		route{method: "GET", path: "/v1/snowflakes/{name}/leases", access: auth.Read, handle: listLeases},
		route{method: "PUT", path: "/v1/snowflakes/{name}", params: []string{"layout", "epoch", "tick", "max_ttl", "workers", "fields"}, handle: putSnowflake},
		route{method: "GET", path: "/v1/snowflakes/{name}", access: auth.Read, handle: getSnowflake},
		route{method: "DELETE", path: "/v1/snowflakes/{name}", handle: retire(fsm.Snowflakes)},
		route{method: "GET", path: "/v1/snowflakes", params: pageParams, access: auth.Read, handle: listSnowflakes},
	)
}

// layoutView is all that decides how an ID's bits are filled.
type layoutView struct {
	Layout string           `json:"layout"`
	Epoch  time.Time        `json:"epoch"`
	Tick   string           `json:"tick"`
	Fields map[string]int64 `json:"fields"`
}

func viewLayout(d fsm.SnowflakeDefinition) layoutView {
	return layoutView{Layout: d.Bits, Epoch: time.UnixMilli(d.EpochMS).UTC(), Tick: durationText(d.TickMS), Fields: d.Fixed}
}

type snowflakeView struct {
	Name string `json:"name"`
	layoutView
	MaxTTL       string    `json:"max_ttl"`
	Workers      string    `json:"workers,omitempty"` // absent if the layout has none
	Retired      bool      `json:"retired"`
	Expires      time.Time `json:"expires"`
	IDsPerSecond float64   `json:"ids_per_second"` // for one worker
	WorkerCount  int64     `json:"worker_count"`
	FreeWorkers  int64     `json:"free_workers"`
}

func viewSnowflake(info fsm.SnowflakeInfo) snowflakeView {
	d := info.Definition
	view := snowflakeView{
		Name: info.Name, layoutView: viewLayout(d), MaxTTL: durationText(d.MaxTTLMS), Retired: info.Retired,
		WorkerCount: info.Workers.Count, FreeWorkers: info.FreeWorkers,
	}
	if info.Workers.Count > 0 {
		view.Workers = info.Workers.String()
	}
	if layout, err := d.Layout(); err == nil { // the state holds no other kind
		view.Expires, view.IDsPerSecond = layout.Expires(), float64(layout.Size(snowflake.Sequence)*1000)/float64(d.TickMS)
	}
	return view
}

type windowView struct {
	Worker  int64 `json:"worker"`
	FromMS  int64 `json:"from_ms"`
	UntilMS int64 `json:"until_ms"`
}

func putSnowflake(c *call) error {
	layout, err := snowflake.ParseLayout(c.text("layout"), c.epoch(), c.text("tick"))
	if err != nil {
		c.invalid("%v", err)
		return c.err
	}
	put := &fsm.PutSnowflake{Name: c.name, Workers: c.workers(), Definition: fsm.SnowflakeDefinition{
		Bits: layout.String(), EpochMS: layout.Epoch().UnixMilli(), TickMS: layout.Tick().Milliseconds(),
		MaxTTLMS: c.ttl("max_ttl", defaultMaxTTL).Milliseconds(), Fixed: c.fields(),
	}}
	if err := c.checkNewEpoch(put.Definition.EpochMS); err != nil {
		return err
	}
	rand.Read(put.Key[:])
	if err := c.changeGenerator(put); err != nil {
		return err
	}
	return reply(c, putStatus(put.Created), viewSnowflake(put.Info))
}

// checkNewEpoch refuses an epoch that looks like a slip, unless the snowflake
// exists: a program may repeat the PUT that made it at every start.
func (c *call) checkNewEpoch(epochMS int64) error {
	slip := formats.CheckEpoch(c.epoch())
	if slip == nil {
		return nil
	}
	get := &fsm.GetSnowflake{Name: c.name}
	switch err := c.do(get); {
	case problem.Is(err, problem.NotFound),
		err == nil && get.Info.Retired && get.Info.Definition.EpochMS != epochMS: // the PUT could replace it
		return problem.New(problem.Invalid, "%v", slip)
	default:
		return err
	}
}

func getSnowflake(c *call) error {
	get := &fsm.GetSnowflake{Name: c.name}
	if err := c.do(get); err != nil {
		return err
	}
	return reply(c, http.StatusOK, viewSnowflake(get.Info))
}

func listSnowflakes(c *call) error {
	list := &fsm.ListSnowflakes{Page: c.page()}
	if err := c.do(list); err != nil {
		return err
	}
	return replyPage(c, fsm.Snowflakes, list.Infos, list.NextPage, viewSnowflake)
}

func snowflakeIDs(c *call) error {
	count, fields := c.count(), c.fields()
	if c.err != nil {
		return c.err
	}
	ids, err := c.api.Snowflakes.IDs(c.context(), c.name, count, fields)
	if err != nil {
		return err
	}
	return replyList(c, "ids", ids, appendID)
}

func decodeSnowflake(c *call) error {
	get := &fsm.GetSnowflake{Name: c.name}
	if err := c.do(get); err != nil {
		return err
	}
	layout, err := get.Info.Definition.Layout()
	if err != nil {
		return err
	}
	decoded, err := formats.DecodeSnowflake(c.segment("{id}"), layout)
	if err != nil {
		return problem.New(problem.Invalid, "%v", err)
	}
	return reply(c, http.StatusOK, decoded)
}

func takeLease(c *call) error {
	ttl := c.ttl("ttl", 0)
	if c.err != nil {
		return c.err
	}
	lease, err := c.api.Snowflakes.Lease(c.context(), c.name, ttl)
	if err != nil {
		return err
	}
	return c.replyLease(lease)
}

func renewLease(c *call) error {
	lease, err := c.api.Snowflakes.Renew(c.context(), c.name, c.segment("{lease}"))
	if err != nil {
		return err
	}
	return c.replyLease(lease)
}

func (c *call) replyLease(lease fsm.Lease) error {
	return reply(c, http.StatusOK, struct {
		Lease string `json:"lease"`
		windowView
		layoutView
	}{lease.Secret, windowView(lease.Window), viewLayout(lease.Definition)})
}

func releaseLease(c *call) error {
	release := &fsm.ReleaseLease{Name: c.name, Secret: c.segment("{lease}"), LastMS: c.integer("last_ms", math.MaxInt64, 0, math.MaxInt64)}
	if err := c.do(release); err != nil {
		return err
	}
	return c.noContent()
}

func listLeases(c *call) error {
	list := &fsm.ListLeases{Name: c.name}
	if err := c.do(list); err != nil {
		return err
	}
	views := make([]windowView, len(list.Windows))
	for i, w := range list.Windows {
		views[i] = windowView(w)
	}
	return reply(c, http.StatusOK, map[string][]windowView{"leases": views})
}
