package client

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/internal/paging"
)

// LedgerRow says what became of the IDs from First to Last.
type LedgerRow struct {
	Partition      string `json:"partition,omitempty"`
	First          int64  `json:"first,string"`
	Last           int64  `json:"last,string"`
	FirstFormatted string `json:"first_formatted,omitempty"` // if the sequence has a format
	LastFormatted  string `json:"last_formatted,omitempty"`

	// A row has one of these two.
	Key     string `json:"key,omitempty"`     // the idempotency key of their grant
	Skipped string `json:"skipped,omitempty"` // "start", "advance" or "restore"

	Time time.Time `json:"time"`
}

// LedgerFilter selects rows of a ledger. A zero field selects all.
type LedgerFilter struct {
	Partition string
	Key       string
	ID        *int64 // the rows that hold it
	// Prefix selects the partitions under it, as in [Client.ClosePartitions]. One that has been forgotten is [ErrPartitionClosed].
	Prefix string
	// The rows from Since on, and before Until.
	Since, Until time.Time
}

// Ledger yields the rows of a sequence's ledger, each partition's in the order of
// their IDs. It holds one page at a time, and ends after an error.
func (c *Client) Ledger(ctx context.Context, name string, filter LedgerFilter) iter.Seq2[LedgerRow, error] {
	return paging.Each("ledger rows", func(page string, limit int) ([]LedgerRow, string, error) {
		return c.LedgerPage(ctx, name, filter, page, limit)
	})
}

// LedgerPage is one page of [Client.Ledger]. page and limit are as for
// [Client.SequencePage]. A page may be short or empty though another follows.
func (c *Client) LedgerPage(ctx context.Context, name string, filter LedgerFilter, page string, limit int) (rows []LedgerRow, next string, err error) {
	req := get("sequences", name, "ledger")
	req.Query = pageQuery(page, limit)
	if filter.Partition != "" {
		req.Query.Set("partition", filter.Partition)
	}
	if filter.Key != "" {
		req.Query.Set("key", filter.Key)
	}
	if filter.ID != nil {
		req.Query.Set("id", strconv.FormatInt(*filter.ID, 10))
	}
	if filter.Prefix != "" {
		req.Query.Set("prefix", filter.Prefix)
	}
	if !filter.Since.IsZero() {
		req.Query.Set("since", filter.Since.UTC().Format(time.RFC3339Nano))
	}
	if !filter.Until.IsZero() {
		req.Query.Set("until", filter.Until.UTC().Format(time.RFC3339Nano))
	}
	return readPage[LedgerRow](ctx, c, req, "grants")
}
