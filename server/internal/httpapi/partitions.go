package httpapi

import (
	"encoding/base64"
	"math"
	"net/http"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

type partitionView struct {
	Partition string `json:"partition"`
	Next      string `json:"next,omitempty"` // absent if none is left
}

func viewPartitionInfo(info fsm.PartitionInfo) partitionView {
	view := partitionView{Partition: info.Partition}
	if info.Next >= 0 {
		view.Next = strconv.FormatInt(info.Next, 10)
	}
	return view
}

// listPartitions names a page by the partition before it, in base64: a partition may hold any bytes.
func listPartitions(c *call, issuer service.Issuer) error {
	prefix, page := c.text("prefix"), service.Page{Limit: c.positive("limit", fsm.MaxPageLimit)}
	if p, ok := c.param("page"); ok {
		after, err := base64.RawURLEncoding.DecodeString(p.scalar())
		if page.After = string(after); err != nil {
			c.invalid("page must be the next_page of an earlier reply")
		}
	}
	if c.err != nil {
		return c.err
	}
	infos, next, err := issuer.Partitions(c.context(), prefix, page)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Partitions []partitionView `json:"partitions"`
		NextPage   string          `json:"next_page,omitempty"`
	}{viewAll(infos, viewPartitionInfo), base64.RawURLEncoding.EncodeToString([]byte(next))})
}

func advancePartitions(c *call, admin service.Admin) error {
	if !c.given("partitions") {
		c.invalid("dry_run needs partitions")
	}
	if c.given("past") || c.given("partition") {
		c.invalid("partitions takes the place of past and partition; give one or the other")
	}
	past, dryRun := c.lastIDs(), c.flag("dry_run")
	if c.err != nil {
		return c.err
	}
	if dryRun {
		return previewAdvance(c, admin, past)
	}
	info, ahead, err := admin.AdvancePartitions(c.context(), past)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, advanceView{sequenceView: viewPartition("")(info), Ahead: viewAll(ahead, viewPartitionInfo)})
}

type advanceView struct {
	sequenceView
	Ahead  []partitionView `json:"ahead,omitempty"`
	DryRun *previewView    `json:"dry_run,omitempty"`
}

type previewView struct {
	New       int64           `json:"new"`
	Room      int64           `json:"room"`
	DiskBytes int64           `json:"disk_bytes"`
	DiskRoom  int64           `json:"disk_room"`
	Drained   []partitionView `json:"drained,omitempty"`
}

func previewAdvance(c *call, admin service.Admin, past map[string]int64) error {
	p, err := admin.PreviewAdvance(c.context(), past)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, advanceView{
		sequenceView: viewPartition("")(p.Info),
		Ahead:        viewAll(p.Ahead, viewPartitionInfo),
		DryRun: &previewView{
			New: p.New, Room: p.Room, DiskBytes: p.DiskBytes, DiskRoom: p.DiskRoom, Drained: viewAll(p.Drained, viewPartitionInfo),
		},
	})
}

// lastIDs reads the parameter partitions, and stops at the first member too many.
// Of a repeated partition's IDs, the highest counts.
func (c *call) lastIDs() map[string]int64 {
	p, _ := c.param("partitions")
	if !p.json || p.value[0] != '{' {
		c.invalid(`partitions must be an object in a JSON body, such as {"partitions": {"acme:2026": "123"}}, not %.60q`, p.value)
		return nil
	}
	past, count := map[string]int64{}, 0
	_ = eachMember(p.value, func(partition, value string) error { // its error is c.err
		if count++; count > fsm.MaxAdvances {
			c.invalid("partitions has more than %d members; send them in several requests", fsm.MaxAdvances)
		}
		text := param{value: value, json: true}.scalar()
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil || id < 0 {
			c.invalid("the ID of the partition %.80q must be a whole number from 0 to %d, not %.60q", partition, int64(math.MaxInt64), text)
		}
		past[partition] = max(past[partition], id)
		return c.err
	})
	return past
}
