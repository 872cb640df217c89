package httpapi

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/server/internal/service"
)

// endsView has the first and the last of some IDs, also as text if their sequence has a format.
type endsView struct {
	First          int64  `json:"first,string"`
	Last           int64  `json:"last,string"`
	FirstFormatted string `json:"first_formatted,omitempty"`
	LastFormatted  string `json:"last_formatted,omitempty"`
}

// viewEnds takes a nil format for a sequence that has none.
func viewEnds(format *serial.Format, partition string, first, last int64) (endsView, error) {
	if format == nil {
		return endsView{First: first, Last: last}, nil
	}
	firstText, firstErr := format.Text(partition, first)
	lastText, lastErr := format.Text(partition, last)
	return endsView{first, last, firstText, lastText}, cmp.Or(firstErr, lastErr)
}

func replyFormattedBlock(c *call, partition string, b fsm.Block) error {
	format, err := serial.Compile(b.Format)
	if err != nil {
		return err
	}
	ends, err := viewEnds(format, partition, b.First, b.Last())
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		endsView
		Step int64 `json:"step"`
		Size int64 `json:"size"`
	}{ends, b.Step, b.Size})
}

func replyFormattedIDs(c *call, pattern string, ids []int64) error {
	format, err := serial.Compile(pattern)
	if err != nil {
		return err
	}
	plain, formatted := make([]string, len(ids)), make([]string, len(ids))
	for i, id := range ids {
		plain[i] = strconv.FormatInt(id, 10)
		if formatted[i], err = format.Text("", id); err != nil {
			return err
		}
	}
	return reply(c, http.StatusOK, struct {
		IDs       []string `json:"ids"`
		Formatted []string `json:"formatted"`
	}{plain, formatted})
}

func parseFormatted(c *call, reader service.Reader) error {
	c.require("text")
	text := c.text("text")
	if c.err != nil {
		return c.err
	}
	partition, id, err := reader.Parse(c.context(), text)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		ID        int64  `json:"id,string"`
		Partition string `json:"partition,omitempty"`
	}{id, partition})
}
