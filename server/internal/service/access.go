package service

import (
	"cmp"
	"context"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/auth"
)

// A Caller is the sender of a request. Every operation is a method of one of the
// types below, and only the Caller's access check of the same name returns one.
type Caller struct {
	s       *Service
	token   auth.Caller
	account *account
}

type (
	// A Reader may read one generator.
	Reader struct{ generator }
	// An Issuer may draw from one generator.
	Issuer struct {
		generator
		payer payer
		token auth.Caller
	}
	// An Admin may define, move and retire one generator, and see its key.
	Admin struct {
		generator
		reach string // the token's prefix
	}

	// A Browser may list the generators within its reach, and decode IDs.
	Browser Caller
	// A Maker may make the IDs that need no generator.
	Maker Caller
	// A Monitor may read the status of the nodes, even at one that was removed.
	Monitor Caller
	// A Saver may save backups.
	Saver Caller
	// An Operator may run the cluster: its members, tokens and archive.
	Operator Caller
)

type generator struct {
	s    *Service
	name string
}

// Authenticate returns the caller whose token this is. On a node that checks no
// tokens, everyone is an admin.
func (s *Service) Authenticate(ctx context.Context, token string) (Caller, error) {
	caller, err := s.guard.Check(ctx, token)
	if caller.ExpiresMS != 0 && s.config.Now().UnixMilli() >= caller.ExpiresMS {
		// It keeps its name, for the audit log, and loses its role.
		caller.Role, err = "", problem.New(problem.Unauthorized, "the token expired at %s; an admin can extend it with `ticketd token update`",
			time.UnixMilli(caller.ExpiresMS).UTC().Format(time.RFC3339))
	}
	return Caller{s, caller, s.accounts.of(caller, s.config.Log)}, err
}

// ChecksTokens reports whether the node has an admin token.
func (s *Service) ChecksTokens() bool { return s.guard != nil }

// LoadAdminTokens reads a file with one admin token, or two during a rotation.
func LoadAdminTokens(path string) ([]string, error) { return auth.LoadAdminTokens(path) }

func (c Caller) Reader(name string) (Reader, error) {
	return Reader{generator{c.s, name}}, c.mayUse(auth.Read, name)
}

func (c Caller) Issuer(name string) (Issuer, error) {
	return Issuer{generator{c.s, name}, payer{c.account, c.token.IDsPerHour}, c.token}, c.mayUse(auth.Issue, name)
}

func (c Caller) Admin(name string) (Admin, error) {
	return Admin{generator{c.s, name}, c.token.Prefix}, c.mayUse(auth.Admin, name)
}

func (c Caller) Browser() (Browser, error) { return Browser(c), c.may(auth.Read, nil) }
func (c Caller) Maker() (Maker, error)     { return Maker(c), c.may(auth.Issue, nil) }
func (c Caller) Monitor() (Monitor, error) { return Monitor(c), c.token.May(auth.Status) }
func (c Caller) Saver() (Saver, error)     { return Saver(c), c.may(auth.Backup, c.token.MayReachAll()) }
func (c Caller) Operator() (Operator, error) {
	return Operator(c), c.may(auth.Admin, c.token.MayReachAll())
}

// MonitorOfAll is Monitor for what names every tenant's generators, as the metrics do.
func (c Caller) MonitorOfAll() (Monitor, error) {
	return Monitor(c), cmp.Or(c.token.May(auth.Monitor), c.token.MayReachAll())
}

func (c Caller) mayUse(right auth.Right, name string) error {
	return cmp.Or(c.may(right, c.token.MayReach(name)), fsm.CheckName(name))
}

// may checks the role, then the token's prefix, then that the node has not been removed.
func (c Caller) may(right auth.Right, reach error) error {
	return cmp.Or(c.token.May(right), reach, c.s.config.Log.Serving())
}

// IsTenant reports whether the token has a prefix.
func (m Monitor) IsTenant() bool { return m.token.Prefix != "" }
