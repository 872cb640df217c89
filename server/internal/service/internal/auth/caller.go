package auth

import (
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// A Right is what a request needs of its token.
type Right int

// The rights. The zero value is the strictest, so what names none is closed.
const (
	Admin   Right = iota // define, move, delete or see the key of a generator; run the cluster
	Issue                // draw, claim, lease, encrypt and decrypt
	Status               // read status and nodes
	Monitor              // read metrics and the archive's state
	Backup               // save backups
	Read                 // read generators and decode IDs
)

// A Caller is what a token has proved about a request's sender.
// It has no name if no tokens are checked.
type Caller fsm.Token

// AdminName stands for the node's own admin tokens. No other token can have this name.
const AdminName = "(admin)"

// May refuses a caller whose role lacks the right.
func (c Caller) May(right Right) error {
	need := "admin"
	switch {
	case c.Role == fsm.RoleAdmin,
		c.Role == fsm.RoleIssue && (right == Issue || right == Read),
		c.Role == fsm.RoleMonitor && (right == Status || right == Monitor || right == Read),
		c.Role == fsm.RoleBackup && (right == Status || right == Backup):
		return nil
	case right == Issue:
		need = "issue or admin"
	case right == Status || right == Monitor:
		need = "monitor or admin"
	case right == Backup:
		need = "backup or admin"
	case right == Read:
		need = "issue, monitor or admin"
	}
	return problem.New(problem.Forbidden, "this needs a token with the role %s, and this token's is %s", need, c.Role)
}

// MayReach refuses a generator outside the caller's prefix. The answer does not
// depend on whether that generator exists.
func (c Caller) MayReach(generator string) error {
	switch {
	case fsm.Reaches(c.Prefix, generator):
		return nil
	case fsm.EndsAPart(c.Prefix):
		return problem.New(problem.Forbidden, "this token reaches only generators whose names start with %q", c.Prefix)
	}
	return problem.New(problem.Forbidden, "this token reaches only %q, and names that go on from it with one of . _ : -", c.Prefix)
}

// MayReachAll refuses a caller with a prefix what concerns every tenant.
func (c Caller) MayReachAll() error {
	if c.Prefix != "" {
		return problem.New(problem.Forbidden, "this concerns the whole cluster, and this token reaches only generators whose names start with %q", c.Prefix)
	}
	return nil
}
