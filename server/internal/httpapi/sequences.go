package httpapi

import (
	"crypto/rand"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/auth"
)

const maxExact = 1<<53 - 1 // the largest number that every JSON reader keeps exact

func init() {
	register(
		route{method: "POST", path: "/v1/sequences/{name}/blocks", params: []string{"size", "partition"}, access: auth.Issue, key: keyHonoured, handle: grantBlock},
		route{method: "POST", path: "/v1/sequences/{name}/ids", params: []string{"count"}, access: auth.Issue, key: keyRefused, handle: sequenceIDs},
		route{method: "POST", path: "/v1/sequences/{name}/advance", params: []string{"past", "partition"}, handle: advanceSequence},
		route{method: "PUT", path: "/v1/sequences/{name}", params: []string{"start", "step", "max", "max_block", "keep_keys", "partitioned"}, handle: putSequence},
		route{method: "GET", path: "/v1/sequences/{name}", params: []string{"partition"}, access: auth.Read, handle: getSequence},
		route{method: "DELETE", path: "/v1/sequences/{name}", handle: retire(fsm.Sequences)},
		route{method: "GET", path: "/v1/sequences", params: pageParams, access: auth.Read, handle: listSequences},
	)
}

type sequenceView struct {
	Name        string `json:"name"`
	Start       int64  `json:"start,string"`
	Step        int64  `json:"step"`
	Max         int64  `json:"max,string"`
	MaxBlock    int64  `json:"max_block"`
	KeepKeys    int64  `json:"keep_keys"`
	Partitioned bool   `json:"partitioned"`
	Retired     bool   `json:"retired"`
	Partitions  *int64 `json:"partitions,omitempty"`
	Partition   string `json:"partition,omitempty"`
	Next        string `json:"next,omitempty"` // absent if none is left, or it depends on the partition
	Used        uint64 `json:"used,string"`
	Remaining   uint64 `json:"remaining,string"`
}

func viewSequence(info fsm.SequenceInfo, partition string) sequenceView {
	view := sequenceView{
		Name: info.Name, Start: info.Start, Step: info.Step, Max: info.Max, MaxBlock: info.MaxBlock, KeepKeys: info.KeepKeys,
		Partitioned: info.Partitioned, Retired: info.Retired, Partition: partition, Used: info.Used, Remaining: info.Remaining,
	}
	if info.Partitioned {
		view.Partitions = &info.Partitions
	}
	if next, ok := info.Next(); ok && info.Partitioned == (partition != "") {
		view.Next = strconv.FormatInt(next, 10)
	}
	return view
}

func (c *call) partition() string {
	partition := c.text("partition")
	if len(partition) > 256 {
		c.invalid("partition has 1 to 256 bytes, not %d", len(partition))
	}
	return partition
}

// keepKeys returns 0 if the parameter is left out.
func (c *call) keepKeys() int64 { return c.integer("keep_keys", 0, 1, fsm.MaxKeepKeys) }

func putSequence(c *call) error {
	put := &fsm.PutSequence{
		Name:        c.name,
		Start:       c.integer("start", 1, 0, math.MaxInt64),
		Step:        c.integer("step", 1, 1, maxExact),
		Max:         c.integer("max", -1, 0, math.MaxInt64),
		MaxBlock:    c.integer("max_block", 0, 1, maxExact),
		KeepKeys:    c.keepKeys(),
		Partitioned: c.boolean("partitioned", false),
	}
	rand.Read(put.Key[:])
	if err := c.changeGenerator(put); err != nil {
		return err
	}
	return reply(c, putStatus(put.Created), viewSequence(put.Info, ""))
}

func getSequence(c *call) error {
	get := &fsm.GetSequence{Name: c.name, Partition: c.partition()}
	if err := c.do(get); err != nil {
		return err
	}
	return reply(c, http.StatusOK, viewSequence(get.Info, get.Partition))
}

func listSequences(c *call) error {
	list := &fsm.ListSequences{Page: c.page()}
	if err := c.do(list); err != nil {
		return err
	}
	return replyPage(c, fsm.Sequences, list.Infos, list.NextPage, func(info fsm.SequenceInfo) sequenceView { return viewSequence(info, "") })
}

func advanceSequence(c *call) error {
	c.require("past")
	advance := &fsm.Advance{Name: c.name, Partition: c.partition(), Past: c.integer("past", 0, 0, math.MaxInt64)}
	do := c.doEverywhere
	if advance.Partition != "" {
		do = c.do // no node holds a partition's IDs in memory
	}
	if err := do(advance); err != nil {
		return err
	}
	return reply(c, http.StatusOK, viewSequence(advance.Info, advance.Partition))
}

func grantBlock(c *call) error {
	grant := &fsm.Grant{Name: c.name, Partition: c.partition(), Key: c.key, Size: c.integer("size", 0, 1, maxExact)}
	if c.err != nil {
		return c.err
	}
	if err := c.api.Sequences.Block(c.context(), grant); err != nil {
		return err
	}
	if grant.Replayed {
		c.replayed()
	}

	b, body := grant.Block, c.scratch(112)
	if c.wantsText() {
		body = append(appendID(body, b.First), ' ')
		body = append(appendID(body, b.Step), ' ')
		return c.write(http.StatusOK, textType, append(appendID(body, b.Last()), '\n'))
	}
	body = appendID(append(body, `{"first":"`...), b.First)
	body = appendID(append(body, `","last":"`...), b.Last())
	body = appendID(append(body, `","step":`...), b.Step)
	body = appendID(append(body, `,"size":`...), b.Size)
	return c.write(http.StatusOK, jsonType, append(body, "}\n"...))
}

func sequenceIDs(c *call) error {
	count := c.count()
	if c.err != nil {
		return c.err
	}
	var one [1]int64 // the commonest request allocates no list
	ids, err := c.api.Sequences.IDs(c.context(), c.name, count, slices.Grow(one[:0], int(count)))
	if err != nil {
		return err
	}
	return replyList(c, "ids", ids, appendID)
}
