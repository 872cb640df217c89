package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/server/internal/service"
)

type ledgerRowView struct {
	Partition string `json:"partition,omitempty"`
	endsView
	Key     string `json:"key,omitempty"`
	Skipped string `json:"skipped,omitempty"`
	Time    string `json:"time"`
}

var skipNames = map[fsm.Outcome]string{fsm.SkippedByStart: "start", fsm.SkippedByAdvance: "advance", fsm.SkippedByRestore: "restore"}

func listLedger(c *call, issuer service.Issuer) error {
	query := fsm.LedgerQuery{Partition: c.partition(), Key: c.text("key"), ID: -1, Limit: c.positive("limit", fsm.MaxPageLimit)}
	if id := c.nonNegative("id"); id != nil {
		query.ID = *id
	}
	if p, ok := c.param("page"); ok && p.scalar() != "" {
		var err error
		if query.Cursor, err = strconv.ParseUint(p.scalar(), 10, 64); err != nil {
			c.invalid("page must be the next_page of an earlier reply")
		}
	}
	if c.err != nil {
		return c.err
	}
	page, err := issuer.Ledger(c.context(), query)
	if err != nil {
		return err
	}
	rows, err := viewLedgerRows(page)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Grants   []ledgerRowView `json:"grants"`
		NextPage uint64          `json:"next_page,omitempty,string"`
	}{rows, page.Next})
}

func viewLedgerRows(page fsm.LedgerPage) (views []ledgerRowView, err error) {
	var format *serial.Format
	if page.Format != "" {
		if format, err = serial.Compile(page.Format); err != nil {
			return nil, err
		}
	}
	views = make([]ledgerRowView, len(page.Rows))
	for i, row := range page.Rows {
		ends, err := viewEnds(format, row.Partition, row.First, row.Last)
		if err != nil {
			return nil, err
		}
		views[i] = ledgerRowView{row.Partition, ends, row.Key, skipNames[row.Outcome], time.UnixMilli(row.TimeMS).UTC().Format(formats.TimeFormat)}
	}
	return views, nil
}
