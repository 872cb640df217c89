package httpapi

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

const maxExact = 1<<53 - 1 // the largest number that every JSON reader keeps exact

type sequenceView struct {
	Name        string   `json:"name"`
	Start       int64    `json:"start,string"`
	Step        int64    `json:"step"`
	Max         int64    `json:"max,string"`
	MaxBlock    int64    `json:"max_block"`
	KeepKeys    int64    `json:"keep_keys"`
	Partitioned bool     `json:"partitioned"`
	RedisPrefix string   `json:"redis_prefix,omitempty"`
	Format      string   `json:"format,omitempty"`
	Ledger      bool     `json:"ledger,omitempty"`
	LedgerRows  *int64   `json:"ledger_rows,omitempty"`
	Frozen      bool     `json:"frozen"`
	Retired     bool     `json:"retired"`
	Partitions  *int64   `json:"partitions,omitempty"`
	Partition   string   `json:"partition,omitempty"`
	Next        string   `json:"next,omitempty"` // absent if none is left, or it depends on the partition
	Used        uint64   `json:"used,string"`
	Remaining   uint64   `json:"remaining,string"`
	SecondsLeft *float64 `json:"seconds_left,omitempty"`
	Headroom    string   `json:"headroom,omitempty"`
	Horizon     string   `json:"horizon,omitempty"` // the highest ID that may be issued
}

// viewPartition returns the view of one partition, or with "" of a whole sequence.
func viewPartition(partition string) func(fsm.SequenceInfo) sequenceView {
	return func(info fsm.SequenceInfo) sequenceView {
		view := sequenceView{
			Name: info.Name, Start: info.Start, Step: info.Step, Max: info.Max, MaxBlock: info.MaxBlock, KeepKeys: info.KeepKeys,
			Partitioned: info.Partitioned, Retired: info.Retired, Partition: partition, Used: info.Used, Remaining: info.Remaining,
			Frozen: info.Frozen, RedisPrefix: info.RedisPrefix, Headroom: viewHeadroom(info.HorizonInfo),
			Format: info.Format, Ledger: info.Ledger, SecondsLeft: viewSecondsLeft(info.Forecast),
		}
		if info.Ledger {
			view.LedgerRows = &info.LedgerRows
		}
		if info.Horizon > 0 {
			view.Horizon = strconv.FormatInt(info.Start+int64(info.Horizon-1)*info.Step, 10)
		}
		if info.Partitioned {
			view.Partitions = &info.Partitions
		}
		if next, ok := info.Next(); ok && info.Partitioned == (partition != "") {
			view.Next = strconv.FormatInt(next, 10)
		}
		return view
	}
}

func (c *call) partition() string {
	partition := c.text("partition")
	if len(partition) > 256 {
		c.invalid("partition has 1 to 256 bytes, not %d", len(partition))
	}
	return partition
}

func putSequence(c *call, admin service.Admin) error {
	return define(c, service.SequenceConfig{
		Start:       c.nonNegative("start"),
		Step:        c.positive("step", maxExact),
		Max:         c.nonNegative("max"),
		MaxBlock:    c.positive("max_block", maxExact),
		KeepKeys:    c.positive("keep_keys", fsm.MaxKeepKeys),
		Headroom:    c.headroom(),
		Partitioned: c.flag("partitioned"),
		RedisPrefix: c.text("redis_prefix"),
		Format:      c.text("format"),
		Ledger:      c.flag("ledger"),
	}, admin.DefineSequence, viewPartition(""))
}

func getSequence(c *call, reader service.Reader) error {
	partition := c.partition()
	if c.err != nil {
		return c.err
	}
	if partition != "" { // its name may be a customer's
		if _, err := c.caller.Issuer(c.segment("{name}")); err != nil {
			return err
		}
	}
	return show(c, viewPartition(partition))(reader.Sequence(c.context(), partition))
}

func freezeSequence(frozen bool) handler[service.Admin] {
	return setFrozen(service.Admin.SetSequenceFrozen, viewPartition(""), frozen)
}

func advanceSequence(c *call, admin service.Admin) error {
	if c.given("partitions") || c.given("dry_run") {
		return advancePartitions(c, admin)
	}
	c.require("past")
	partition, past := c.partition(), c.nonNegative("past")
	if c.err != nil {
		return c.err
	}
	return show(c, viewPartition(partition))(admin.Advance(c.context(), partition, *past))
}

func grantBlock(c *call, issuer service.Issuer) error {
	request := service.BlockRequest{Partition: c.partition(), Key: c.key, Size: c.positive("size", maxExact)}
	if c.err != nil {
		return c.err
	}
	b, replayed, err := issuer.Block(c.context(), request)
	if err != nil {
		return err
	}
	c.markReplayed(replayed)
	if term, ok := c.api.Members.Follows(); ok {
		c.http.Response.Header.SetBytesV("Ticketd-Forwarded", strconv.AppendUint(c.scratch(20), term, 10))
	}

	body := c.scratch(112)
	if c.wantsText() {
		body = append(appendID(body, b.First), ' ')
		body = append(appendID(body, b.Step), ' ')
		return c.write(http.StatusOK, textType, append(appendID(body, b.Last()), '\n'))
	}
	if b.Format != "" {
		return replyFormattedBlock(c, request.Partition, b)
	}
	body = appendID(append(body, `{"first":"`...), b.First)
	body = appendID(append(body, `","last":"`...), b.Last())
	body = appendID(append(body, `","step":`...), b.Step)
	body = appendID(append(body, `,"size":`...), b.Size)
	return c.write(http.StatusOK, jsonType, append(body, "}\n"...))
}

func sequenceIDs(c *call, issuer service.Issuer) error {
	count := c.count()
	if c.err != nil {
		return c.err
	}
	var one [1]int64 // the commonest request allocates no list
	ids, err := issuer.IDs(c.context(), count, slices.Grow(one[:0], int(count)))
	if err != nil {
		return err
	}
	if format := issuer.FormatOfIDs(); format != "" && !c.wantsText() {
		return replyFormattedIDs(c, format, ids)
	}
	return replyList(c, "ids", ids, appendID)
}
