package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/internal/problem"
)

// Ledger reads a page of a sequence's ledger. A limit of 0 stands for the default.
func (i Issuer) Ledger(ctx context.Context, query fsm.LedgerQuery) (fsm.LedgerPage, error) {
	query.Limit = cmp.Or(query.Limit, defaultPageLimit)
	query.Key = strings.TrimSpace(query.Key) // a header cannot carry a key with spaces around it
	list := &fsm.ListLedger{Name: i.name, LedgerQuery: query}
	err := i.s.do(ctx, list)
	return list.Page, err
}

// Parse reads text in a sequence's format. It does not say whether that ID was issued.
func (r Reader) Parse(ctx context.Context, text string) (partition string, id int64, err error) {
	info, err := r.Sequence(ctx, "")
	if err != nil {
		return "", 0, err
	}
	if info.Format == "" {
		return "", 0, problem.New(problem.Invalid, "the sequence %q has no format, so its IDs are plain numbers", r.name)
	}
	format, err := serial.Compile(info.Format)
	if err != nil {
		return "", 0, err
	}
	partition, id, err = format.Parse(text)
	return partition, id, invalid(err)
}

// FormatOfIDs returns the format of what IDs has served, or "" if the sequence has none.
func (i Issuer) FormatOfIDs() string { return i.s.config.Log.State().SequenceFormat(i.name) }
