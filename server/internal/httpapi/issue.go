package httpapi

import (
	"net/http"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// The routes that issue are written by hand: they use no reflection, and a small request allocates next to nothing.

// A block is the IDs first, first+step, ... last. As text it is `FIRST STEP LAST`.
type block struct {
	service.Ends
	Step int64 `json:"step"`
	Size int64 `json:"size"`
}

func grantBlock(c *call, issuer service.Issuer) error {
	request := service.BlockRequest{Size: c.positive("size", maxExact), Partition: c.text("partition", 256), Key: c.key}
	if c.err != nil {
		return c.err
	}
	b, replayed, err := issuer.Block(c.context(), request)
	if err != nil {
		return err
	}
	c.markReplayed(replayed)
	if term, ok := c.api.Service.Follows(); ok {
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

func replyFormattedBlock(c *call, partition string, b fsm.Block) error {
	format, err := fsm.Printer(b.Format, b.HiddenParts)
	if err != nil {
		return err
	}
	ends, err := service.EndsOf(format, partition, b.First, b.Last())
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, block{ends, b.Step, b.Size})
}

type count struct {
	Count service.Count `json:"count"`
}

func sequenceIDs(c *call, issuer service.Issuer) error {
	count := c.count()
	if c.err != nil {
		return c.err
	}
	ids, err := issuer.IDs(c.context(), count, c.oneID[:0])
	if err != nil {
		return err
	}
	if format := issuer.FormatOfIDs(); format != "" && !c.wantsText() {
		return replyFormattedIDs(c, format, ids)
	}
	return replyList(c, "ids", ids, appendID)
}

func replyFormattedIDs(c *call, pattern string, ids []int64) error {
	format, err := fsm.Printer(pattern, 0) // `ids` have no partition
	if err != nil {
		return err
	}
	var both service.IDs
	for _, id := range ids {
		text, err := format.Text("", id)
		if err != nil {
			return err
		}
		both.IDs, both.Formatted = append(both.IDs, strconv.FormatInt(id, 10)), append(both.Formatted, text)
	}
	return reply(c, http.StatusOK, both)
}

// As text, codes come one a line.
type codes struct {
	Codes []string `json:"codes"`
}

func drawCodes(c *call, issuer service.Issuer) error {
	count := c.count()
	if c.err != nil {
		return c.err
	}
	drawn, err := issuer.Codes(c.context(), count, c.oneCode[:0])
	if err != nil {
		return err
	}
	return replyList(c, "codes", drawn, appendText)
}

type claim struct {
	Alias string `json:"alias" required:"true"` // 1 to 64 letters and digits of any script, and `_-.~`.
}

// An alias is yours for good. As text, it is the canonical form.
type alias struct {
	Alias     string `json:"alias"`
	Canonical string `json:"canonical"` // The form to store and compare.
}

func (a alias) Lines() []string { return []string{a.Canonical} }

func claimAlias(c *call, issuer service.Issuer) error {
	c.require("alias")
	var wanted string
	// For an empty alias too, the error should be the service's, which states the whole rule.
	if p, ok := c.param("alias"); ok && p.scalar() != "" {
		wanted = c.text("alias", maxBodyBytes)
	}
	if c.err != nil {
		return c.err
	}
	canonical, replayed, err := issuer.ClaimAlias(c.context(), wanted, c.key)
	if err != nil {
		return err
	}
	c.markReplayed(replayed)
	return reply(c, http.StatusCreated, alias{wanted, canonical})
}

type stampRequest struct {
	Count  service.Count  `json:"count"`
	Fields service.Fields `json:"fields"` // A value for each field but time, worker, sequence and those that are fixed.
}

func snowflakeIDs(c *call, issuer service.Issuer) error {
	count, fields := c.count(), c.layoutFields("fields")
	if c.err != nil {
		return c.err
	}
	ids, err := issuer.SnowflakeIDs(c.context(), count, fields)
	if err != nil {
		return err
	}
	return replyList(c, "ids", ids, appendID)
}
