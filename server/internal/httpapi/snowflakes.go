package httpapi

import (
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/server/internal/service"
)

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

type leaseView struct {
	Lease string `json:"lease"`
	windowView
	layoutView
}

func viewLease(lease fsm.Lease) leaseView {
	return leaseView{lease.Secret, windowView(lease.Window), viewLayout(lease.Definition)}
}

func putSnowflake(c *call, admin service.Admin) error {
	return define(c, service.SnowflakeConfig{
		Layout: c.text("layout"), Epoch: c.epoch(), Tick: c.text("tick"), Workers: c.workers(), MaxTTL: c.ttl("max_ttl"), Fields: c.fields(),
	}, admin.DefineSnowflake, viewSnowflake)
}

func getSnowflake(c *call, reader service.Reader) error {
	return show(c, viewSnowflake)(reader.Snowflake(c.context()))
}

func snowflakeIDs(c *call, issuer service.Issuer) error {
	count, fields := c.count(), c.fields()
	if c.err != nil {
		return c.err
	}
	ids, err := issuer.SnowflakeIDs(c.context(), count, fields)
	if err != nil {
		return err
	}
	return replyList(c, "ids", ids, appendID)
}

func decodeSnowflake(c *call, reader service.Reader) error {
	return show(c, asIs[formats.Decoded])(reader.DecodeSnowflake(c.context(), c.segment("{id}")))
}

func takeLease(c *call, issuer service.Issuer) error {
	ttl := c.ttl("ttl")
	if c.err != nil {
		return c.err
	}
	return show(c, viewLease)(issuer.TakeLease(c.context(), ttl))
}

func renewLease(c *call, issuer service.Issuer) error {
	return show(c, viewLease)(issuer.RenewLease(c.context(), c.segment("{lease}")))
}

func releaseLease(c *call, issuer service.Issuer) error {
	lastMS := c.nonNegative("last_ms")
	if c.err != nil {
		return c.err
	}
	return c.noContent(issuer.ReleaseLease(c.context(), c.segment("{lease}"), lastMS))
}

func listLeases(c *call, reader service.Reader) error {
	return show(c, func(windows []snowflake.Window) map[string][]windowView {
		return map[string][]windowView{"leases": viewAll(windows, func(w snowflake.Window) windowView { return windowView(w) })}
	})(reader.Leases(c.context()))
}
