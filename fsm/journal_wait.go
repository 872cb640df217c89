package fsm

import (
	"bytes"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// No client may see an entry that the journal needs before the archive has it. A restore
// can then forget whatever the archive lacks, since nobody was told of it.
//
// Each generator remembers the last such entry that changed it. A command's result depends on
// the generators that it has found, and is marked as Held if the archive may lack one of their entries.
// So a new command needs no code here: it is journalled, and it makes later replies wait.

// A role says what a command has to do with the journal.
type role byte

const (
	// roleChanges: it is journalled. While the archive is away it is refused.
	roleChanges role = iota
	// roleRestricts: it is journalled, but it only takes something away, and an operator may need
	// that at once. So while the archive is away it takes effect, and its reply says what the archive lacks.
	roleRestricts
	// roleDraws: it issues values. It is journalled only if its generator is, since a horizon bounds the others.
	roleDraws
	// roleReads: it changes nothing that a restore needs, but its reply waits for what it shows.
	roleReads
	// roleInternal: no client sees its reply, and a restore can do without it.
	roleInternal
)

func (t *txn) roleOf(cmd Command) role {
	switch cmd := cmd.(type) {
	case *Ping, *Expel, *RaiseFormat, *NoteArchive, *PlaceMark, *raiseHorizons, *jump, *reserve, *giveBack:
		return roleInternal
	case *Grant, *GrantAll, *ReplayGrant, *GrantRange, *ViewRange, *TakeCodes, *TakeLease, *RenewLease, *ReleaseLease, *Stamp:
		return roleDraws
	case *Retire, *RevokeToken:
		return roleRestricts
	case *Freeze:
		return roleOfFreeze(cmd.Frozen)
	case *FreezeSequence:
		return roleOfFreeze(cmd.Frozen)
	case *IfUnchanged:
		return t.roleOf(cmd.Change)
	case Change:
		if t.repeatsDefinition(cmd) { // as programs do when they start, also while the archive is away
			return roleReads
		}
	}
	if ReadOnly(cmd) {
		return roleReads
	}
	return roleChanges
}

func roleOfFreeze(frozen bool) role {
	if frozen {
		return roleRestricts
	}
	return roleChanges
}

// repeatsDefinition reports whether cmd would leave a generator's definition as it is. It tries that on an empty copy.
func (t *txn) repeatsDefinition(cmd Change) bool {
	kind, name := cmd.target()
	id := generatorID{kind, name}
	g := t.lookUp(id)
	if g == nil || g.base().retired || numberOf(cmd) != numberOf(g.definition()) {
		return false
	}
	trial := &txn{contents: new(emptyContents()), Header: t.Header, onTrial: true}
	trial.format = t.format
	var definitions [2][]byte
	for i, put := range []Command{g.definition(), cmd} {
		copied, err := decode(Encode(put))
		if err != nil || copied.cmd.apply(trial) != nil {
			return false
		}
		definitions[i] = Encode(trial.lookUp(id).definition())
	}
	return bytes.Equal(definitions[0], definitions[1])
}

// stamps are the last entries of each sort that have changed a generator, or the rest of the state.
type stamps struct {
	changed, restricted uint64
	// bounded is the entry from which it has issued on its horizon: it was created or resumed, or stopped being
	// journalled. A restore or a jump that lacks that entry would not go to its horizon, so even its draws wait for it.
	bounded uint64
}

func (s *stamps) fields(c *codec.Codec) {
	c.Uint(&s.changed)
	c.Uint(&s.restricted)
	c.Uint(&s.bounded)
}

// sights are what the command at hand has touched.
type sights struct {
	seen    []sighting
	seesAll bool // its result may show any generator
	drew    bool // it has passed checkHorizon, and so is no mere repeat
}

// A sighting is a generator that a command has found, and how it issued then.
type sighting struct {
	generator
	wasJournalled, wasOnHorizon bool
}

// see notes that the command's result may show g.
func (t *txn) see(g generator) {
	if t.journalling() {
		t.seen = append(t.seen, sighting{g, journalled(g), issuesOnHorizon(g)})
	}
}

func (s *contents) journalling() bool {
	return s.format >= sinceJournal && s.archive.Mode == ArchiveEnabled
}

// Journalling reports whether the cluster keeps a journal.
func (s *State) Journalling() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.journalling()
}

// Unjournalled returns the last entry that the journal needs, or 0 if the state knows that the archive has it.
func (s *State) Unjournalled() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.archive.lastStamp > s.archive.Journalled {
		return s.archive.lastStamp
	}
	return 0
}

var errArchiveAway = problem.New(problem.ArchiveBehind,
	"the archive is away or behind, and this request is answered only once the archive has all that it changes or shows; "+
		"nothing was done, see `ticketd archive status`")

// checkJournal refuses a draw that would only wait in vain. It notes any other as made.
func (t *txn) checkJournal(g generator) error {
	if t.journalling() && t.archive.Away && (journalled(g) || g.base().stamps.bounded > t.archive.Journalled) {
		return errArchiveAway
	}
	t.drew = true
	return nil
}

// runJournalled is run in a cluster that keeps a journal.
func (d decoded) runJournalled(t *txn) []byte {
	t.sights = sights{seen: t.seen[:0]}
	r := t.roleOf(d.cmd)
	if err := t.archive.Refusal(); err != nil && r == roleChanges {
		return refusal(err)
	}
	if t.archive.Away && r == roleChanges {
		return refusal(errArchiveAway)
	}
	err := t.apply(d.cmd)
	if guarded, ok := d.cmd.(*IfUnchanged); ok && guarded.Outdated {
		r = roleInternal // the node asks again
	}
	if err == nil {
		t.stamp(r)
	}
	return t.hold(r, d.result(err), err)
}

// stamp notes the entry in all that a command of role r has just changed.
func (t *txn) stamp(r role) {
	if r == roleReads || r == roleInternal || r == roleDraws && !t.drew {
		return
	}
	set := func(s *stamps) {
		t.archive.lastStamp = t.index
		if r == roleRestricts {
			s.restricted = t.index
		} else {
			s.changed = t.index
		}
	}
	if len(t.seen) == 0 {
		set(&t.archive.rest)
	}
	for _, g := range t.seen {
		if r == roleDraws && !g.wasJournalled {
			continue
		}
		s := &g.base().stamps
		set(s)
		if !g.wasOnHorizon && issuesOnHorizon(g.generator) {
			s.bounded = t.index
		}
	}
}

// hold marks a result if it shows an entry that the archive may lack. err is the refusal in it, if any.
func (t *txn) hold(r role, result []byte, err error) []byte {
	if r == roleInternal || problem.Is(err, problem.ArchiveBehind) {
		return result
	}
	h := Held{result: result, tells: r == roleRestricts || t.seesAll}
	for _, g := range t.seen {
		s := g.base().stamps
		if r == roleDraws && err == nil && !g.wasJournalled {
			h.needs = max(h.needs, s.bounded)
		} else {
			h.needs, h.prefers = max(h.needs, s.changed), max(h.prefers, s.restricted)
		}
	}
	// Nodes must be able to check tokens, and operators to revoke them, while the archive is away.
	if len(t.seen) == 0 {
		h.prefers = max(t.archive.rest.changed, t.archive.rest.restricted)
	}
	if t.seesAll || problem.Is(err, problem.LimitReached) || problem.Is(err, problem.Conflict) {
		h.prefers = t.archive.lastStamp // these may show any generator
	}
	switch {
	case r == roleRestricts:
		h.needs, h.prefers = 0, h.Index()
	case err == nil && (r == roleChanges || t.drew && h.needs > 0):
		h.needs, h.applied = max(h.needs, h.prefers), true
	}
	if h.Index() <= t.archive.Journalled {
		return result
	}
	return codec.Append([]byte{resultHeld}, h.fields)
}

// A Held is a result that must wait for the journal. ReadResult refuses it, so none reaches a client by mistake.
type Held struct {
	result []byte
	// needs is the last entry that it must not show unless the archive has it. prefers is
	// one for which it waits too, but that it may show while the archive is away.
	needs, prefers uint64
	applied        bool // the command has changed the state
	tells          bool // its reply says if the archive lacks the entry that it prefers
}

func (h *Held) fields(c *codec.Codec) {
	c.Uint(&h.needs)
	c.Uint(&h.prefers)
	c.Bool(&h.applied)
	c.Bool(&h.tells)
	c.View(&h.result)
}

// IsHeld reports whether a result must wait.
func IsHeld(result []byte) bool { return len(result) > 0 && result[0] == resultHeld }

// ReadHeld takes a result for which IsHeld is true.
func ReadHeld(result []byte) (h Held) {
	_ = codec.Read(result[1:], h.fields) // this process has just written it
	return h
}

// Index returns the entry that the archive must have before the result is shown.
func (h Held) Index() uint64 { return max(h.needs, h.prefers) }

// Result returns the result itself.
func (h Held) Result() []byte { return h.result }

// WithoutWaiting returns what to answer at once, if the archive has the entries up to an index.
func (h Held) WithoutWaiting(journalled uint64) []byte {
	switch {
	case h.needs > journalled && h.applied:
		return refusal(problem.New(problem.OutcomeUnknown,
			"the request was applied, but the archive has not stored it, so a restore would undo it; "+
				"see `ticketd archive status`, and retry with the same Idempotency-Key if it had one"))
	case h.needs > journalled:
		return refusal(errArchiveAway)
	case h.prefers > journalled && h.tells:
		return append([]byte{resultUnarchived}, h.result...)
	}
	return h.result
}

// Refusal returns the result that refuses a request.
func Refusal(err error) []byte { return refusal(err) }

// Unarchived is a part of the reply of a command that revokes, freezes or retires, or that waits for such changes.
type Unarchived struct {
	// ArchiveLacks says that a change has taken effect while the archive was away. Until that is back, a restore would undo it.
	ArchiveLacks bool
}

func (u *Unarchived) noteLack() { u.ArchiveLacks = true }

func noteLack(cmd Command) {
	if guarded, ok := cmd.(*IfUnchanged); ok {
		cmd = guarded.Change
	}
	if restriction, ok := cmd.(interface{ noteLack() }); ok {
		restriction.noteLack()
	}
}

// AwaitJournal returns once the archive has what the state holds of some generators. A node that
// has read its own copy must run this before it shows what it has read.
//
// With no Kind it waits for the whole state, but only while the archive answers.
type AwaitJournal struct {
	Kind  Kind
	Names []string

	Unarchived
}

func (*AwaitJournal) reply(*codec.Codec) {}

func (a *AwaitJournal) request(c *codec.Codec) {
	c.String((*string)(&a.Kind))
	codec.Slice(c, &a.Names, (*codec.Codec).String)
}

func (a *AwaitJournal) apply(t *txn) error {
	t.seesAll = a.Kind == ""
	for _, name := range a.Names {
		if g := t.lookUp(generatorID{a.Kind, name}); g != nil {
			t.see(g)
		}
	}
	return nil
}
