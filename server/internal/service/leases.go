package service

import (
	"context"
	"crypto/rand"
	"math"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
)

// A Window is the time for which a worker is leased.
type Window struct {
	Worker  int64 `json:"worker"`
	FromMS  int64 `json:"from_ms"`  // The first Unix millisecond that the holder may stamp.
	UntilMS int64 `json:"until_ms"` // The first that it may not.
}

// A Lease is a worker and a window of time.
type Lease struct {
	Secret string `json:"lease"` // The holder's secret, for renewing and releasing.
	Window
	Layout
}

func viewLease(lease fsm.Lease) Lease {
	return Lease{lease.Secret, Window(lease.Window), viewLayout(lease.Definition)}
}

// A LeaseRequest asks for a lease.
type LeaseRequest struct {
	TTL TTL `json:"ttl"` // From `1s` to the snowflake's `max_ttl`, which is the default.
}

// TakeLease leases a worker.
func (i Issuer) TakeLease(ctx context.Context, req LeaseRequest) (Lease, error) {
	lease, err := i.takeLease(ctx, time.Duration(req.TTL))
	return viewLease(lease), i.s.countClockRefusal(err)
}

func (i Issuer) takeLease(ctx context.Context, ttl time.Duration) (fsm.Lease, error) {
	take := &fsm.TakeLease{Name: i.name, TTLMS: ttl.Milliseconds(), Nonce: rand.Text()}
	err := i.s.do(ctx, take)
	return take.Lease, err
}

// A Holder names a lease.
type Holder struct {
	Secret string `path:"lease"` // The secret that came with the lease.
}

// RenewLease lengthens a lease's window.
func (i Issuer) RenewLease(ctx context.Context, holder Holder) (Lease, error) {
	renew := &fsm.RenewLease{Name: i.name, Secret: holder.Secret}
	err := i.s.do(ctx, renew)
	return viewLease(renew.Lease), i.s.countClockRefusal(err)
}

// A Release gives a lease back.
type Release struct {
	Holder
	// The last time that the holder stamped. Left out, the whole window counts as used.
	LastMS *int64 `json:"last_ms" max:"9223372036854775807"`
}

// ReleaseLease ends a lease.
func (i Issuer) ReleaseLease(ctx context.Context, release Release) error {
	return i.s.do(ctx, &fsm.ReleaseLease{Name: i.name, Secret: release.Secret, LastMS: valueOr(release.LastMS, math.MaxInt64)})
}

// Leases are the windows that are held, without their secrets.
type Leases struct {
	Leases []Window `json:"leases"`
}

// Leases lists a snowflake's leases.
func (r Reader) Leases(ctx context.Context) (Leases, error) {
	list := &fsm.ListLeases{Name: r.name}
	err := r.s.do(ctx, list)
	return Leases{viewAll(list.Windows, func(w snowflake.Window) Window { return Window(w) })}, err
}
