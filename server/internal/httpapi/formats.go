package httpapi

import (
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/server/internal/service"
)

func formatIDs(c *call, maker service.Maker) error {
	prefix, count := c.text("prefix"), c.count()
	if c.err != nil {
		return c.err
	}
	ids, err := maker.NewIDs(c.segment("{format}"), prefix, count)
	if err != nil {
		return err
	}
	return replyList(c, "ids", ids, appendText)
}

func decodeValue(c *call, browser service.Browser) error {
	layout, epoch, tick := c.text("layout"), c.epoch(), c.text("tick")
	if c.err != nil {
		return c.err
	}
	return show(c, asIs[formats.Decoded])(browser.Decode(c.segment("{value}"), layout, epoch, tick))
}
