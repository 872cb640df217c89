package client

import (
	"context"
	"fmt"
	"net/url"
)

// FormattedIDs is [Client.IDs], and also returns each ID in the sequence's format.
// If it has none, the text is the plain number.
func (c *Client) FormattedIDs(ctx context.Context, name string, count int) (ids []int64, formatted []string, err error) {
	reply, err := call[struct{ IDs, Formatted []string }](ctx, c, post(map[string]int{"count": count}, "sequences", name, "ids"))
	if err != nil {
		return nil, nil, err
	}
	if reply.Formatted == nil {
		reply.Formatted = reply.IDs
	}
	if len(reply.IDs) != count || len(reply.Formatted) != count {
		return nil, nil, fmt.Errorf("the reply has %d IDs and %d texts, not %d", len(reply.IDs), len(reply.Formatted), count)
	}
	ids, err = parseIDs(reply.IDs)
	return ids, reply.Formatted, err
}

// ParseFormatted reads text in a sequence's format. It fails with [ErrInvalid] if the
// text has another shape or a wrong check digit, and does not say whether the ID was
// issued. Package id/serial does the same with no cluster.
func (c *Client) ParseFormatted(ctx context.Context, name, text string) (partition string, id int64, err error) {
	return c.ParseFormattedFor(ctx, name, "", text)
}

// ParseFormattedFor is [Client.ParseFormatted] for a sequence with HiddenParts. tenant
// is what the format leaves out, and the result is the whole partition.
func (c *Client) ParseFormattedFor(ctx context.Context, name, tenant, text string) (partition string, id int64, err error) {
	req := get("sequences", name, "parse")
	req.Query = url.Values{"text": {text}}
	if tenant != "" {
		req.Query.Set("tenant", tenant)
	}
	reply, err := call[struct {
		Partition string `json:"partition"`
		ID        int64  `json:"id,string"`
	}](ctx, c, req)
	return reply.Partition, reply.ID, err
}
