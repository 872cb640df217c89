package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

// forgetFor is how long one call goes on forgetting. It is well within any client's time limit.
const forgetFor = 500 * time.Millisecond

// A PrefixChange closes or reopens some partitions of a sequence.
type PrefixChange struct {
	Attempt
	Prefix string `json:"prefix" max:"256" required:"true"` // It ends at a separator: `2026-1` reaches `2026-1-31`, but not `2026-10`.
}

// A Closure says what the partitions under a prefix now are.
type Closure struct {
	Prefix string `json:"prefix"`
	Closed bool   `json:"closed"`
}

// ClosePartitions stops new grants in the partitions under a prefix, used or not.
func (a Admin) ClosePartitions(ctx context.Context, req PrefixChange) (Closure, error) {
	return a.setClosed(ctx, req, true)
}

// ReopenPartitions undoes ClosePartitions of the same prefix.
func (a Admin) ReopenPartitions(ctx context.Context, req PrefixChange) (Closure, error) {
	return a.setClosed(ctx, req, false)
}

func (a Admin) setClosed(ctx context.Context, req PrefixChange, closed bool) (Closure, error) {
	err := a.change(ctx, req.Attempt, &fsm.ClosePartitions{Name: a.name, Prefix: req.Prefix, Closed: closed})
	return Closure{req.Prefix, closed}, err
}

// A ForgetRequest asks to free the partitions under a closed prefix.
type ForgetRequest struct {
	Prefix string `json:"prefix" max:"256" required:"true"` // It must be closed, or lie under a prefix that is.
	Page   Cursor `json:"page"`                             // The `next_page` of the call before. Without it, a call starts over.
	DryRun bool   `json:"dry_run"`                          // Change nothing, and only check that the prefix is closed.
	// From a dry run made before the ledger's rows were saved. If they may have changed since, the reply is 409 `conflict`.
	Seal int64 `json:"seal,string"`
}

// Forgotten counts what one call has freed.
type Forgotten struct {
	Partitions int64 `json:"partitions"`
	LedgerRows int64 `json:"ledger_rows"`
	Seal       int64 `json:"seal,omitempty,string"` // Of a dry run.
	More
}

// ForgetPartitions frees partitions in short steps, between which other requests are served.
func (a Admin) ForgetPartitions(ctx context.Context, req ForgetRequest) (Forgotten, error) {
	page, err := base64.RawURLEncoding.DecodeString(string(req.Page))
	if err != nil {
		return Forgotten{}, errPage
	}
	var done Forgotten
	from := string(page)
	for start := time.Now(); time.Since(start) < forgetFor; {
		step := &fsm.Forget{Name: a.name, Prefix: req.Prefix, From: from, DryRun: req.DryRun, IfSeal: req.Seal}
		if err := a.s.do(ctx, step); err != nil {
			return Forgotten{}, err
		}
		done.Seal = step.Seal
		done.Partitions += step.Partitions
		done.LedgerRows += step.Rows
		if !step.More {
			return done, nil
		}
		from = step.Next
	}
	done.NextPage = base64.RawURLEncoding.EncodeToString([]byte(cmp.Or(from, req.Prefix)))
	return done, nil
}
