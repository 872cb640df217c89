package service

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/leasekeeper"
	"github.com/ticketd/ticketd/internal/problem"
)

// ownLeases is the source of this node's own leases of one snowflake.
type ownLeases struct {
	issuer     Issuer
	definition fsm.SnowflakeDefinition
}

// Lease leaves a clock's refusal to be counted by the request that waits for it.
func (o ownLeases) Lease(ctx context.Context, ttl time.Duration) (string, snowflake.Window, error) {
	lease, err := o.issuer.takeLease(ctx, ttl)
	if err == nil && !lease.Definition.Equal(&o.definition) {
		return "", lease.Window, problem.New(problem.Conflict, "the snowflake %q was given another definition just now; try again", o.issuer.name)
	}
	return lease.Secret, lease.Window, err
}

// Renew counts a clock's refusal although no request has met it yet: it is the
// early warning that the window will end.
func (o ownLeases) Renew(ctx context.Context, secret string) (snowflake.Window, error) {
	lease, err := o.issuer.RenewLease(ctx, secret)
	if problem.Is(err, problem.LeaseLost) || problem.Is(err, problem.Retired) || problem.Is(err, problem.Exhausted) {
		err = fmt.Errorf("%w: %w", leasekeeper.ErrLost, err)
	}
	return lease.Window, err
}

func (o ownLeases) Release(ctx context.Context, secret string, lastMS int64) error {
	return o.issuer.ReleaseLease(ctx, secret, &lastMS)
}
