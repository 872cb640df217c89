package client

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/ticketd/ticketd/internal/httpclient"
)

type prefixRequest struct {
	Prefix string `json:"prefix"`
	Page   string `json:"page,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	Seal   string `json:"seal,omitempty"`
}

func (r prefixRequest) to(name, route string) (httpclient.Request, error) {
	if !utf8.ValidString(r.Prefix) { // JSON would turn it into another prefix
		return httpclient.Request{}, fmt.Errorf("%w: the prefix %q is not UTF-8", ErrInvalid, r.Prefix)
	}
	return post(r, "sequences", name, route), nil
}

// ClosePartitions makes the partitions under a prefix, used or not, refuse new grants with
// [ErrPartitionClosed]. A repeat of an earlier grant is still answered. A prefix ends at a
// separator: "2026-1" reaches "2026-1" and "2026-1-31", but not "2026-10".
func (c *Client) ClosePartitions(ctx context.Context, name, prefix string) error {
	return c.changePrefix(ctx, name, prefix, "close")
}

// ReopenPartitions undoes [Client.ClosePartitions] of the same prefix. It is [ErrConflict]
// if the prefix has been forgotten, or lies under another that is closed.
func (c *Client) ReopenPartitions(ctx context.Context, name, prefix string) error {
	return c.changePrefix(ctx, name, prefix, "reopen")
}

func (c *Client) changePrefix(ctx context.Context, name, prefix, route string) error {
	req, err := prefixRequest{Prefix: prefix}.to(name, route)
	if err != nil {
		return err
	}
	req.Change = true
	return c.send(ctx, req)
}

// Forgotten counts what [Client.ForgetPartitions] has freed. It leaves out the work of a request whose reply was lost.
type Forgotten struct {
	Partitions int64 `json:"partitions"`
	LedgerRows int64 `json:"ledger_rows"`
}

// ForgetPartitions frees the partitions, keys and ledger rows under a closed prefix, which then
// stays closed for good. This cannot be undone. It sends as many requests as that takes.
// If it fails part of the way, call it again.
//
// For a ledger, first get a seal from [Client.PreviewForget], and then save the rows with [Client.Ledger].
// If they may have changed since, nothing is forgotten, and the error is [ErrConflict]. An empty seal skips that check.
func (c *Client) ForgetPartitions(ctx context.Context, name, prefix, seal string) (Forgotten, error) {
	var total Forgotten
	for page := ""; ; {
		reply, err := c.forget(ctx, name, prefixRequest{Prefix: prefix, Page: page, Seal: seal})
		total.Partitions += reply.Partitions
		total.LedgerRows += reply.LedgerRows
		if err != nil || reply.NextPage == "" {
			return total, err
		}
		page = reply.NextPage
	}
}

// PreviewForget changes nothing, and returns a seal for [Client.ForgetPartitions], or the
// refusal that it would meet, such as [ErrConflict] for a prefix that is not closed.
func (c *Client) PreviewForget(ctx context.Context, name, prefix string) (seal string, err error) {
	reply, err := c.forget(ctx, name, prefixRequest{Prefix: prefix, DryRun: true})
	return reply.Seal, err
}

type forgetReply struct {
	Forgotten
	NextPage string `json:"next_page"`
	Seal     string `json:"seal"`
}

func (c *Client) forget(ctx context.Context, name string, body prefixRequest) (forgetReply, error) {
	req, err := body.to(name, "forget")
	if err != nil {
		return forgetReply{}, err
	}
	return call[forgetReply](ctx, c, req)
}
