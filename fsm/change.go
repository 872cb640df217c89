package fsm

import (
	"crypto/sha256"

	"github.com/ticketd/ticketd/internal/codec"
)

// A Change is a command that sets something about a generator: it defines,
// retires, freezes or resumes one. Unlike other commands, one change can undo
// another, so a copy that arrives late must not be applied. See [IfUnchanged].
type Change interface {
	Command
	target() (Kind, string)
	// intent returns the command without the random key that its proposer drew.
	intent() Command
}

func (r *Retire) target() (Kind, string)         { return r.Kind, r.Name }
func (f *Freeze) target() (Kind, string)         { return CodeSpaces, f.Name }
func (f *FreezeSequence) target() (Kind, string) { return Sequences, f.Name }
func (p *PutSequence) target() (Kind, string)    { return Sequences, p.Name }
func (p *PutCodeSpace) target() (Kind, string)   { return CodeSpaces, p.Name }
func (p *PutSnowflake) target() (Kind, string)   { return Snowflakes, p.Name }

func (r *Retire) intent() Command         { return r }
func (f *Freeze) intent() Command         { return f }
func (f *FreezeSequence) intent() Command { return f }

func (p *PutSequence) intent() Command {
	keyless := *p
	clear(keyless.Key[:])
	return &keyless
}

func (p *PutCodeSpace) intent() Command {
	keyless := *p
	clear(keyless.Format.Key[:])
	return &keyless
}

func (p *PutSnowflake) intent() Command {
	keyless := *p
	clear(keyless.Key[:])
	return &keyless
}

// A change is what a generator remembers of the last Change that it took.
type change struct {
	revision uint64 // the index of its log entry
	intent   [8]byte
}

func (ch *change) fields(c *codec.Codec) {
	c.Uint(&ch.revision)
	c.Fixed(ch.intent[:])
}

func intentOf(cmd Change) [8]byte {
	sum := sha256.Sum256(Encode(cmd.intent()))
	return [8]byte(sum[:])
}

// targetOf returns nil if the generator does not exist.
func (t *txn) targetOf(cmd Change) *common {
	kind, name := cmd.target()
	if g := t.lookUp(generatorID{kind, name}); g != nil {
		return t.own(g).base()
	}
	return nil
}

// apply runs a command, and records it if it is a Change.
func (t *txn) apply(cmd Command) error {
	c, isChange := cmd.(Change)
	if !isChange {
		return cmd.apply(t)
	}
	// A log that was rolled back must not define anew what the archive knows already.
	if err := t.archive.Refusal(); err != nil {
		return err
	}
	if err := c.apply(t); err != nil {
		return err
	}
	g := t.targetOf(c)
	t.keyHolders.update(g)
	if t.format >= sinceRevisions {
		g.lastChange = change{t.index, intentOf(c)}
	}
	return nil
}

// IfUnchanged applies a Change, unless the generator has taken a different one
// since Revision. The sender starts with revision 0, and sends it again with the
// revision from the reply for as long as it still wants the change. So a copy that
// its sender has given up on never undoes a later call.
type IfUnchanged struct {
	Change   Change
	Revision uint64 // the reply raises it if Outdated

	Outdated bool // nothing was applied
}

func (u *IfUnchanged) request(c *codec.Codec) {
	c.Uint(&u.Revision)
	number := numberOf(u.Change)
	c.Byte(&number)
	if c.Reading() {
		u.Change, _ = newCommand(c, number).(Change)
	}
	c.Require(u.Change != nil)
	if u.Change != nil {
		u.Change.request(c)
	}
}

func (u *IfUnchanged) reply(c *codec.Codec) {
	c.Bool(&u.Outdated)
	if u.Outdated {
		c.Uint(&u.Revision)
	} else {
		u.Change.reply(c)
	}
}

func (u *IfUnchanged) apply(t *txn) error {
	// To repeat the last change undoes nothing, so programs that all define the
	// same generator when they start do not turn each other away.
	if g := t.targetOf(u.Change); g != nil && g.lastChange.revision > u.Revision && g.lastChange.intent != intentOf(u.Change) {
		u.Outdated, u.Revision = true, g.lastChange.revision
		return nil
	}
	return t.apply(u.Change)
}
