package fsm

import (
	"cmp"
	"fmt"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// maxSlots bounds the state of a snowflake with a wide worker field. Free
	// workers are reused, so it is a limit on leases held at once.
	maxSlots       = 1 << 16
	maxNonceLength = 64
)

func leaseLost(name string) error {
	return problem.New(problem.LeaseLost, "the snowflake %q no longer has this lease; stop using its worker and take a new lease", name)
}

// A Lease is a window, the secret that renews and releases it, and the
// definition to stamp IDs by.
type Lease struct {
	Secret     string
	Window     snowflake.Window
	Definition SnowflakeDefinition
}

func (l *Lease) fields(c *codec.Codec) {
	c.String(&l.Secret)
	windowFields(c, &l.Window)
	l.Definition.fields(c)
}

func (f *flake) leaseIn(s *slot) Lease {
	return Lease{Secret: s.lease, Window: s.Window, Definition: f.SnowflakeDefinition}
}

// TakeLease leases a free worker.
type TakeLease struct {
	Name  string
	TTLMS int64  // 0 for the snowflake's max_ttl
	Nonce string // random, drawn by the proposer; a repeat with it takes no second worker

	Lease Lease
}

func (l *TakeLease) reply(c *codec.Codec) { l.Lease.fields(c) }

func (l *TakeLease) request(c *codec.Codec) {
	c.String(&l.Name)
	c.Int(&l.TTLMS)
	c.String(&l.Nonce)
}

func (l *TakeLease) check(f *flake) error {
	switch {
	case f.workers.Count == 0:
		return problem.New(problem.Invalid, "the snowflake %q has no worker field, so it has no leases; ask for its IDs with POST /v1/snowflakes/%s/ids", l.Name, l.Name)
	case l.TTLMS != 0 && (l.TTLMS < minTTLMS || l.TTLMS > f.MaxTTLMS):
		return problem.New(problem.Invalid, "ttl must be from 1s to the max_ttl of the snowflake %q, which is %v", l.Name, millis(f.MaxTTLMS))
	case l.Nonce == "" || len(l.Nonce) > maxNonceLength:
		return problem.New(problem.Invalid, "a lease needs a nonce of 1 to %d bytes", maxNonceLength)
	}
	return nil
}

func (l *TakeLease) apply(t *txn) error {
	f, err := findTimely(t, l.Name)
	if err == nil {
		err = l.check(f)
	}
	if err != nil {
		return err
	}
	if s := f.heldWith(l.Nonce, t.NowMS); s != nil {
		l.Lease = f.leaseIn(s)
		return nil
	}
	worker, ceilingMS, err := f.vacancy(t)
	if err != nil {
		return err
	}
	fromMS := max(f.tickStart(t.NowMS), ceilingMS, f.floorMS)
	if fromMS >= f.expiresMS() {
		return snowflakeExhausted(l.Name, f.layout)
	}

	f.granted(t.NowMS)
	// With the count in it, even a very late repeat cannot revive a lost lease.
	s := slot{lease: fmt.Sprintf("%d-%d-%s", worker, f.grants, l.Nonce), ttlMS: cmp.Or(l.TTLMS, f.MaxTTLMS)}
	s.Worker, s.FromMS = worker, fromMS
	f.extend(&s, t.NowMS)
	f.putSlot(s)
	l.Lease = f.leaseIn(&s)
	return nil
}

// RenewLease lengthens a window. One that has ended can still be renewed until
// its worker goes to another holder.
type RenewLease struct {
	Name, Secret string

	Lease Lease
}

func (r *RenewLease) reply(c *codec.Codec) { r.Lease.fields(c) }

func (r *RenewLease) request(c *codec.Codec) {
	c.String(&r.Name)
	c.String(&r.Secret)
}

func (r *RenewLease) apply(t *txn) error {
	f, err := findTimely(t, r.Name)
	if err != nil {
		return err
	}
	s, ok := f.slotOf(r.Secret)
	if !ok || !s.renewable() {
		return leaseLost(r.Name)
	}
	f.extend(&s, t.NowMS)
	f.putSlot(s)
	r.Lease = f.leaseIn(&s)
	return nil
}

// ReleaseLease ends a lease and hands back what its holder has not stamped. It
// is the one command that lowers a ceiling, so no clock may decide how far it falls.
type ReleaseLease struct {
	Name, Secret string
	LastMS       int64 // the last time stamped; math.MaxInt64 if unknown, which hands back nothing
}

func (*ReleaseLease) reply(*codec.Codec) {}

func (r *ReleaseLease) request(c *codec.Codec) {
	c.String(&r.Name)
	c.String(&r.Secret)
	c.Int(&r.LastMS)
}

func (r *ReleaseLease) apply(t *txn) error {
	f, err := find[*flake](t, Snowflakes, r.Name)
	if err != nil {
		return err
	}
	s, ok := f.slotOf(r.Secret)
	if !ok {
		return leaseLost(r.Name)
	}
	// A holder that stamped nothing gives the epoch, or the tick before its window.
	// Any other time before the window is a mistake, such as the ID's time field or
	// an unset 0, and says nothing of how far the holder has come.
	mistaken := t.format >= sinceCheckedRelease && r.LastMS < s.FromMS-f.TickMS && (r.LastMS != f.EpochMS || r.LastMS == 0)
	if !s.released && !mistaken && r.LastMS < s.UntilMS {
		// Never below the window's start, which covers the holders before.
		end := max(s.FromMS, f.tickEnd(r.LastMS))
		if t.format >= sinceWorkersInTurn {
			// Time that has passed is of no use to the next holder, and the end then says since when the worker is free.
			end = max(end, min(f.tickStart(t.NowMS), s.UntilMS))
		}
		s.UntilMS = end
	}
	s.released = true
	f.putSlot(s)
	return nil
}

// ListLeases returns the windows that are held, by worker, without their secrets.
type ListLeases struct {
	Name string

	Windows []snowflake.Window
}

func (l *ListLeases) request(c *codec.Codec) { c.String(&l.Name) }
func (l *ListLeases) reply(c *codec.Codec)   { codec.Slice(c, &l.Windows, windowFields) }

func (l *ListLeases) apply(t *txn) error {
	f, err := find[*flake](t, Snowflakes, l.Name)
	if err != nil {
		return err
	}
	for i := range f.slots {
		if s := &f.slots[i]; s.held(t.NowMS) {
			l.Windows = append(l.Windows, s.Window)
		}
	}
	return nil
}
