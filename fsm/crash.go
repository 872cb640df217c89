package fsm

import "github.com/ticketd/ticketd/internal/codec"

// After a crash of most nodes, nobody knows that their logs are whole. Disks that were put back by a second, or that
// lied about a sync, look just like a power cut. The archive shows whether the log lacks an entry of the journal. But plain
// grants and leases do not wait for that, so the cluster goes on from where a restore would: counters jump to their
// horizons, and snowflakes wait until every lease that may have been granted has run out.

// sinceJump is the first format in which a crash is followed by a jump.
const sinceJump Format = 3

// Jump returns the commands that end the state's Crashed. last is the archive's last record that has horizons, since
// the log may have lost the entries that raised them. It is nil if the log is known to have those.
func Jump(last *Record) (commands []Command) {
	if last != nil {
		for _, raise := range last.Raises() {
			commands = append(commands, &jump{entries: raise.(*raiseHorizons).entries})
		}
	}
	return append(commands, &jump{final: true})
}

// jump takes in some horizons of a record. The final one moves the generators.
type jump struct {
	entries []recordEntry
	final   bool
}

func (*jump) reply(*codec.Codec) {}

func (j *jump) request(c *codec.Codec) {
	codec.Slice(c, &j.entries, recordEntryFields)
	c.Bool(&j.final)
}

func (j *jump) apply(t *txn) error {
	if err := t.archive.Stopped(); err != nil || !t.archive.Crashed {
		return err
	}
	if j.final && !t.SkewKnown && len(t.generators[Snowflakes].sorted) > 0 {
		return ErrClockUnchecked
	}
	for _, e := range j.entries {
		if g := t.lookUp(e.generatorID); g != nil && g.base().born == e.born {
			b := t.own(g).base()
			b.horizon = max(b.horizon, e.horizon)
		}
	}
	if j.final {
		t.jumpToHorizons()
	}
	return nil
}

func (t *txn) jumpToHorizons() {
	// A leader whose clock is far ahead would stop snowflakes for years, and one that is behind would not stop them at all.
	nowMS := t.NowMS
	if max(t.SkewMS, -t.SkewMS) > MaxSkewMS {
		nowMS -= t.SkewMS
	}
	skip := Skip{NowMS: max(nowMS, t.archive.RecordedMS), ToHorizon: true, Exact: true}
	for g := range t.all() {
		// Any other has issued nothing unknown to the journal, for its draws wait for the entry that puts it on its horizon.
		if issuesOnHorizon(g) {
			t.skipOne(t.own(g), skip)
		}
	}
	t.archive.Crashed = false
}

// issuesOnHorizon reports whether g may issue values that the journal lacks.
func issuesOnHorizon(g generator) bool {
	return !journalled(g) && !g.base().frozen && !g.base().retired
}

// causeOfFloor says, for a refusal, what may have put a snowflake off.
func (t *txn) causeOfFloor() string {
	if t.journalling() {
		return "a restore or a crash of most nodes"
	}
	return "a restore"
}
