package service

import (
	"cmp"
	"context"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/access"
)

// A Caller is the sender of a request. Every operation is a method of one of the
// types below, and only the Caller's access check of the same name returns one.
type Caller struct {
	access.Caller
	s *Service
}

type (
	// A Reader may read one generator.
	Reader struct{ generator }
	// An Issuer may draw from one generator, and read its partitions and its ledger.
	Issuer struct{ generator }
	// An Admin may define, move and retire one generator, and see its key.
	Admin struct{ generator }

	// A Browser may list the generators within its reach, and decode IDs.
	Browser Caller
	// A Maker may make the IDs that need no generator.
	Maker Caller
	// A Monitor may read the status of the nodes, even at one that was removed.
	Monitor Caller
	// An Overseer is a Monitor who may also read what names every tenant's generators, as the metrics do.
	Overseer Caller
	// A Saver may save backups.
	Saver Caller
	// An Operator may run the cluster: its members, tokens and archive.
	Operator Caller
)

type generator struct {
	s      *Service
	caller access.Caller
	name   string
}

// Authenticate returns the caller whose token this is. On a node that checks no tokens, everyone is an admin.
func (s *Service) Authenticate(ctx context.Context, token string) (Caller, error) {
	caller, err := s.Gate.Authenticate(ctx, token)
	return Caller{caller, s}, err
}

// Stranger returns a caller who has shown no token. It passes no access check, but can take slots.
func (s *Service) Stranger() Caller { return Caller{s.Gate.Stranger(), s} }

func (c Caller) Reader(name string) (Reader, error) {
	return Reader{c.of(name)}, c.mayUse(access.Read, name)
}

func (c Caller) Issuer(name string) (Issuer, error) {
	return Issuer{c.of(name)}, c.mayUse(access.Issue, name)
}

func (c Caller) Admin(name string) (Admin, error) {
	return Admin{c.of(name)}, c.mayUse(access.Admin, name)
}

func (c Caller) Browser() (Browser, error) { return Browser(c), c.may(access.Read, nil) }
func (c Caller) Maker() (Maker, error)     { return Maker(c), c.may(access.Issue, nil) }
func (c Caller) Monitor() (Monitor, error) { return Monitor(c), c.May(access.Status) }
func (c Caller) Saver() (Saver, error)     { return Saver(c), c.may(access.Backup, c.MayReachAll()) }

func (c Caller) Overseer() (Overseer, error) {
	return Overseer(c), cmp.Or(c.May(access.Monitor), c.MayReachAll())
}

func (c Caller) Operator() (Operator, error) {
	return Operator(c), c.may(access.Admin, c.MayReachAll())
}

func (c Caller) of(name string) generator { return generator{c.s, c.Caller, name} }

func (c Caller) mayUse(right access.Right, name string) error {
	return cmp.Or(c.may(right, c.MayReach(name)), fsm.CheckName(name))
}

// may checks the role, then the token's prefix, then that the node has not been removed.
func (c Caller) may(right access.Right, reach error) error {
	return cmp.Or(c.May(right), reach, c.s.config.Log.Serving())
}
