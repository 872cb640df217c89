package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/leasekeeper"
	"github.com/ticketd/ticketd/internal/problem"
)

// A new leader compares clocks within moments, so a request waits for that as it
// does for the election.
const (
	uncheckedLimit = 2 * time.Second
	uncheckedPause = 50 * time.Millisecond
)

// Lease leases a worker to a client. A ttl of 0 means the snowflake's max_ttl.
func (s *Snowflakes) Lease(ctx context.Context, name string, ttl time.Duration) (fsm.Lease, error) {
	lease, err := s.lease(ctx, name, ttl)
	return lease, s.counted(err)
}

// Renew lengthens a lease's window.
func (s *Snowflakes) Renew(ctx context.Context, name, secret string) (fsm.Lease, error) {
	renew := &fsm.RenewLease{Name: name, Secret: secret}
	err := s.doTimely(ctx, renew)
	return renew.Lease, s.counted(err)
}

func (s *Snowflakes) lease(ctx context.Context, name string, ttl time.Duration) (fsm.Lease, error) {
	take := &fsm.TakeLease{Name: name, TTLMS: ttl.Milliseconds(), Nonce: rand.Text()}
	err := s.doTimely(ctx, take)
	return take.Lease, err
}

// doTimely runs a command that hands out time.
func (s *Snowflakes) doTimely(ctx context.Context, cmd fsm.Command) error {
	for began := time.Now(); ; {
		err := s.node.Do(ctx, cmd)
		refusal, refused := errors.AsType[*problem.Error](err)
		if !refused || *refusal != *fsm.ErrClockUnchecked || time.Since(began) > uncheckedLimit || !pause(ctx, uncheckedPause) {
			return err
		}
	}
}

// ownLeases is the source of this node's own leases of one snowflake.
type ownLeases struct {
	issuer     *Snowflakes
	name       string
	definition fsm.SnowflakeDefinition
}

func (o ownLeases) Lease(ctx context.Context, ttl time.Duration) (leasekeeper.Lease, error) {
	lease, err := o.issuer.lease(ctx, o.name, ttl)
	if err == nil && !lease.Definition.Equal(&o.definition) {
		err = problem.New(problem.Conflict, "the snowflake %q was given another definition just now; try again", o.name)
	}
	return leasekeeper.Lease{Secret: lease.Secret, Window: lease.Window}, err
}

// Renew counts a clock's refusal although no request has met it yet: it is the
// early warning that the window will end.
func (o ownLeases) Renew(ctx context.Context, secret string) (leasekeeper.Lease, error) {
	lease, err := o.issuer.Renew(ctx, o.name, secret)
	if problem.Is(err, problem.LeaseLost) || problem.Is(err, problem.Retired) || problem.Is(err, problem.Exhausted) {
		err = fmt.Errorf("%w: %w", leasekeeper.ErrLost, err)
	}
	return leasekeeper.Lease{Secret: lease.Secret, Window: lease.Window}, err
}

func (o ownLeases) Release(ctx context.Context, secret string, lastMS int64) error {
	return o.issuer.node.Do(ctx, &fsm.ReleaseLease{Name: o.name, Secret: secret, LastMS: lastMS})
}
