package access

import (
	"context"
	"slices"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// A Caller is the sender of a request, as far as its token has proved.
type Caller struct {
	gate    *Gate
	token   fsm.Token // it has no name if no tokens are checked
	account *account
}

// adminName stands for the node's own admin tokens. No other token can have this name.
const adminName = "(admin)"

// A Right is what a request needs of its token.
type Right int

// The rights. The zero value is the strictest, so what names none is closed.
const (
	Admin   Right = iota // define, move, delete or see the key of a generator; run the cluster
	Issue                // draw, claim, lease, encrypt and decrypt; read partitions and ledgers
	Status               // read status and nodes
	Monitor              // read metrics and the archive's state
	Backup               // save backups
	Read                 // read generators and decode IDs
)

// holders lists the roles that have each right besides admin, which has them all.
var holders = [...]struct {
	roles []fsm.Role
	named string
}{
	Admin:   {nil, "admin"},
	Issue:   {[]fsm.Role{fsm.RoleIssue}, "issue or admin"},
	Status:  {[]fsm.Role{fsm.RoleMonitor, fsm.RoleBackup}, "monitor or admin"},
	Monitor: {[]fsm.Role{fsm.RoleMonitor}, "monitor or admin"},
	Backup:  {[]fsm.Role{fsm.RoleBackup}, "backup or admin"},
	Read:    {[]fsm.Role{fsm.RoleIssue, fsm.RoleMonitor}, "issue, monitor or admin"},
}

// May refuses a caller whose role lacks the right.
func (c Caller) May(right Right) error {
	if c.token.Role == fsm.RoleAdmin || slices.Contains(holders[right].roles, c.token.Role) {
		return nil
	}
	return problem.New(problem.Forbidden, "this needs a token with the role %s, and this token's is %s", holders[right].named, c.token.Role)
}

// Prefix returns the prefix of the caller's token, or "" if it reaches every generator.
func (c Caller) Prefix() string { return c.token.Prefix }

// MayReach refuses a generator outside the caller's prefix. The answer does not
// depend on whether that generator exists.
func (c Caller) MayReach(generator string) error {
	switch {
	case fsm.Reaches(c.token.Prefix, generator):
		return nil
	case fsm.EndsAPart(c.token.Prefix):
		return problem.New(problem.Forbidden, "this token reaches only generators whose names start with %q", c.token.Prefix)
	}
	return problem.New(problem.Forbidden, "this token reaches only %q, and names that go on from it with one of . _ : -", c.token.Prefix)
}

// MayReachAll refuses a caller with a prefix what concerns every tenant.
func (c Caller) MayReachAll() error {
	if c.token.Prefix == "" {
		return nil
	}
	return problem.New(problem.Forbidden,
		"this concerns the whole cluster, and this token reaches only generators whose names start with %q", c.token.Prefix)
}

// Confirm is for a caller who is about to use a secret. A node that is cut off cannot know of a
// revocation, so unless it has just heard from a leader, it asks one about the caller's token.
func (c Caller) Confirm(ctx context.Context) error {
	guard := c.gate.guard
	if guard == nil || c.token.Name == adminName || guard.hasRecentWord() {
		return nil
	}
	_, err := guard.vouch(ctx, c.token.Hash)
	return err
}
