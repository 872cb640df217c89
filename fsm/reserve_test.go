package fsm

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
)

const crowdSize = 4

// newCrowded returns a machine with the sequence "s", and others with which to keep the leader busy.
func newCrowded(t fataler, format Format) *machine {
	m := newMachine(t)
	m.must(&RaiseFormat{To: format})
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
	m.putCrowd()
	return m
}

func (m *machine) putCrowd() {
	for i := range crowdSize {
		m.must(&PutSequence{Name: fmt.Sprint("crowd", i), Start: 1, Step: 1, Max: -1})
	}
}

// crowd makes the leader busy for a second or two.
func (m *machine) crowd() {
	for i := range busyLeaderGrants {
		m.must(&Grant{Name: fmt.Sprint("crowd", i%crowdSize), Size: 1})
	}
}

// grants takes some blocks, and returns the last and how many entries they took.
func (m *machine) grants(name string, count int, size int64) (last Block, entries uint64) {
	m.t.Helper()
	before := m.index
	for range count {
		g := &Grant{Name: name, Size: size}
		m.must(g)
		last = g.Block
	}
	return last, m.index - before
}

// settle writes entries until the leader owes nothing.
func (m *machine) settle() {
	for m.leader.Owed() > 0 {
		data, applied := m.leader.Propose(m.header, nil)
		applied(m.commit(data))
	}
}

func (m *machine) handOver() {
	m.leader.Surrender()
	m.settle()
	m.elect()
}

// gapAfter takes a block, and returns how many IDs lie between it and an earlier one.
func (m *machine) gapAfter(name string, earlier Block) int64 {
	block, _ := m.grants(name, 1, 1)
	return block.First - earlier.Last() - 1
}

func TestAQuietLeaderReservesNothing(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	var last Block
	for range 5 {
		for i := range crowdSize {
			m.grants(fmt.Sprint("crowd", i), busyLeaderGrants/(crowdSize+2), 1)
		}
		last, _ = m.grants("s", busyLeaderGrants/(crowdSize+2), 1)
		m.header.NowMS += windowMS
	}
	if unserved := m.leader.Unserved(); unserved > 0 {
		t.Errorf("%d IDs are reserved", unserved)
	}
	m.restart()
	if gap := m.gapAfter("s", last); gap != 0 {
		t.Errorf("a failure has left a gap of %d", gap)
	}
}

func TestOneBusySequenceGetsNoOtherAReservation(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	m.grants("crowd0", 10*busyLeaderGrants, 1)
	if _, entries := m.grants("s", 10, 1); entries != 10 {
		t.Errorf("10 grants took %d entries", entries)
	}
}

func TestABusyLeaderReservesForAWarmSequence(t *testing.T) {
	for format, want := range map[Format]uint64{sinceGivingBack - 1: warmBlocks + 1, sinceGivingBack: 2} {
		m := newCrowded(t, format)
		m.crowd()
		if _, entries := m.grants("s", warmBlocks+1, 10); entries != want {
			t.Errorf("format %d: the grants took %d entries, want %d", format, entries, want)
		}
	}
}

func TestASteadyWarmSequenceGetsAMinutesDemand(t *testing.T) {
	const perSecond = 5
	m := newCrowded(t, NewestFormat)
	var entries uint64
	for second := range 180 {
		m.crowd()
		_, took := m.grants("s", perSecond, 1)
		if second >= 120 {
			entries += took
		}
		m.header.NowMS += windowMS
	}
	last, _ := m.grants("s", 1, 1)
	m.elect()
	if gap := m.gapAfter("s", last); entries > 2 || gap > 60*perSecond {
		t.Errorf("the last minute took %d entries, and a failure has left a gap of %d", entries, gap)
	}
}

func TestAWarmReservationIsSmall(t *testing.T) {
	for name, test := range map[string]struct {
		max, headroom, pauseMS, secondSize, wantGap int64
	}{
		"a few blocks":           {max: -1, secondSize: 10, wantGap: 10 * (warmBlocks - 1)},
		"a minute's demand":      {max: -1, pauseMS: warmMS / 4, secondSize: 10, wantGap: 30},
		"none if it is cold":     {max: -1, pauseMS: warmMS, secondSize: 10},
		"none for a large block": {max: -1, secondSize: 1_000_000},
		"a thousandth":           {max: 50_010, secondSize: 10, wantGap: 40},
		"none near max":          {max: 10_000, secondSize: 10},
		"short of the horizon":   {max: -1, headroom: 210, secondSize: 10, wantGap: 40},
	} {
		t.Run(name, func(t *testing.T) {
			m := newCrowded(t, NewestFormat)
			if test.headroom > 0 {
				m = newJournalling(t)
				m.putCrowd()
			}
			m.must(&PutSequence{Name: "w", Start: 1, Step: 1, Max: test.max, Headroom: test.headroom})
			if test.headroom > 0 {
				testkit.Must(m.record(RecordAll))(t)
			}
			m.grants("w", 1, 10)
			m.header.NowMS += test.pauseMS
			m.crowd()
			last, _ := m.grants("w", 1, test.secondSize)
			m.restart()
			if gap := m.gapAfter("w", last); gap != test.wantGap {
				t.Errorf("a failure has left a gap of %d, want %d", gap, test.wantGap)
			}
		})
	}
}

func TestReservationsAreGivenBackOnceTheLoadHasPassed(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	m.crowd()
	last, _ := m.grants("s", 3, 1)
	m.leader.Sweep(m.header.NowMS + warmMS - 1)
	if owed := m.leader.Owed(); owed > 0 {
		t.Fatalf("%d reservations are given back early", owed)
	}
	m.leader.Sweep(m.header.NowMS + warmMS)
	m.settle()
	if rows := len(m.leader.reservations); rows > 0 {
		t.Errorf("%d rows are left", rows)
	}
	m.restart()
	if gap := m.gapAfter("s", last); gap != 0 {
		t.Errorf("a failure has left a gap of %d", gap)
	}
}

func TestNothingIsGivenBackInAnOlderFormat(t *testing.T) {
	m := newCrowded(t, sinceGivingBack-1)
	last, _ := m.grants("s", busyGrants+5, 1)
	m.leader.Surrender()
	if owed := m.leader.Owed(); owed > 0 {
		t.Errorf("%d reservations would be given back", owed)
	}
	if gap := m.gapAfter("s", last); gap != 0 {
		t.Errorf("the leader has lost its cursor, and goes on after a gap of %d", gap)
	}
}

func TestAReturnInDoubtIsNotApplied(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	m.grants("s", busyGrants+5, 1)
	reserved := m.usage("s").Distance
	m.leader.Surrender()
	data, _ := m.leader.Propose(m.header, nil)
	if err := m.state.ApplyInDoubt(m.index+1, data); err != nil || m.usage("s").Distance != reserved {
		t.Errorf("the sequence has gone from %d to %d: %v", reserved, m.usage("s").Distance, err)
	}
}

// The last block fits only if it starts at the leader's cursor. The client may have it, so a recovery must count it.
func TestAGrantInDoubtCountsFromWhereTheReturnBeforeItEnds(t *testing.T) {
	const capacity = 10_000
	m := newCrowded(t, NewestFormat)
	m.must(&PutSequence{Name: "small", Start: 1, Step: 1, Max: capacity, MaxBlock: capacity})
	last, _ := m.grants("small", busyGrants+2, 1)
	if m.leader.Unserved() == 0 {
		t.Fatal("nothing is reserved")
	}
	m.leader.Surrender()
	data, _ := m.leader.Propose(m.header, ParseAll(Encode(&Grant{Name: "small", Size: capacity - last.First})))
	err := m.state.ApplyInDoubt(m.index+1, data)
	if used := m.usage("small").Distance; err != nil || used != capacity {
		t.Errorf("%d IDs count as used, of the %d that may have been granted: %v", used, capacity, err)
	}
}

func TestALateReturnLeavesTheNextLeadersReservationAlone(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	m.grants("s", busyGrants+5, 1)
	m.leader.Surrender()
	late, _ := m.leader.Propose(m.header, nil)
	m.elect()
	last, _ := m.grants("s", busyGrants+5, 1)
	m.commit(late)
	m.elect()
	if gap := m.gapAfter("s", last); gap < 0 {
		t.Errorf("%d IDs are granted again", -gap)
	}
}

func TestAReturnUndoesNoJump(t *testing.T) {
	m := newJournalling(t)
	m.grants("plain", busyGrants+5, 1)
	m.leader.Surrender()
	late, _ := m.leader.Propose(m.header, nil)
	m.elect()
	m.must(&NoteArchive{Event: ArchiveJumpDue})
	m.jump(nil)
	jumped := m.usage("plain").Distance
	m.commit(late)
	if now := m.usage("plain").Distance; now != jumped {
		t.Errorf("the sequence has gone from %d to %d", jumped, now)
	}
}

func TestAReturnNeverMakesASequenceLookNew(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	m.must(&reserve{name: "s", holder: m.leader.holder, ahead: 10})
	m.must(&giveBack{holder: m.leader.holder, cursors: []namedCursor{{name: "s"}, {name: "removed"}}})
	m.must(&Retire{Kind: Sequences, Name: "s"})
	if err := m.do(&PutSequence{Name: "s", Start: 5, Step: 1, Max: -1}); !problem.Is(err, problem.Conflict) {
		t.Errorf("another definition gets %v", err)
	}
}

func TestAFullTableGivesAReservationBackToMakeRoom(t *testing.T) {
	m := newCrowded(t, NewestFormat)
	m.leader.maxTracked = crowdSize - 1
	last := map[string]Block{}
	for i := range 4 * busyLeaderGrants {
		name := fmt.Sprint("crowd", i/3%crowdSize)
		block, _ := m.grants(name, 1, 1)
		if block.First != last[name].First+1 || len(m.leader.reservations) > m.leader.maxTracked {
			t.Fatalf("%s gave %d after %d, with %d rows", name, block.First, last[name].First, len(m.leader.reservations))
		}
		last[name] = block
	}
	if m.index > 4*busyLeaderGrants {
		t.Errorf("nothing was served from memory, in %d entries", m.index)
	}
}

// The leader serves while its entries are under way, and lets go of reservations at any moment. Only a failure opens a gap.
// The entry of a failed leader may land at any later time, which is more than Raft allows.
func TestGivingBackAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newCrowded(t, NewestFormat)
		var granted []int64
		var passed int64 // every ID up to here is granted, burned or advanced past
		failed := false
		receive := func(result []byte, floor int64) {
			var g Grant
			err := ReadResult(&g, result)
			if problem.Is(err, problem.Frozen) {
				return
			}
			if id := g.Block.First; err != nil || id <= floor || !failed && id != passed+1 || slices.Contains(granted, id) {
				t.Fatalf("got %d after %d: %v", id, passed, err)
			}
			granted, passed = append(granted, g.Block.First), max(passed, g.Block.First)
		}
		plain := Encode(&Grant{Name: "s", Size: 1})
		serve := func(*rapid.T) {
			if result, ok := m.leader.Serve(Parse(plain), m.header.NowMS); ok {
				receive(result, passed)
			}
		}
		var late [][]byte
		entry := func(t *rapid.T) {
			var requests [][]byte
			past := passed + rapid.Int64Range(0, 40).Draw(t, "by")
			kind := rapid.SampledFrom([]string{"none", "plain", "plain", "keyed", "advance", "freeze"}).Draw(t, "kind")
			switch kind {
			case "plain":
				requests = slices.Repeat([][]byte{plain}, rapid.SampledFrom([]int{1, 2, busyGrants}).Draw(t, "count"))
			case "keyed":
				requests = [][]byte{Encode(&Grant{Name: "s", Size: 1, Key: fmt.Sprint(m.index, "/", m.term)})}
			case "advance":
				requests = [][]byte{Encode(&Advance{Name: "s", Past: past})}
			case "freeze":
				requests = [][]byte{Encode(&FreezeSequence{Name: "s", Frozen: past%4 == 0})}
			}
			data, applied := m.leader.Propose(m.header, ParseAll(requests...))
			serve(t)
			if rapid.Bool().Draw(t, "sweep meanwhile") {
				m.leader.Sweep(m.header.NowMS + warmMS)
			}
			if rapid.IntRange(0, 9).Draw(t, "fate") == 9 {
				late, failed = append(late, data), true
				m.elect()
				return
			}
			results := m.commit(data)
			serve(t)
			for _, result := range applied(results) {
				if kind == "advance" {
					passed = max(passed, past)
				} else if kind != "freeze" {
					receive(result, passed)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"serve": serve, "entry": entry, "another entry": entry,
			"crowd":     func(*rapid.T) { m.crowd() },
			"wait":      func(t *rapid.T) { m.header.NowMS += rapid.Int64Range(-1500, 2500).Draw(t, "ms") },
			"sweep":     func(*rapid.T) { m.leader.Sweep(m.header.NowMS + warmMS) },
			"stay":      func(*rapid.T) { m.leader.Surrender()() },
			"hand over": func(*rapid.T) { m.handOver() },
			"view":      func(*rapid.T) { m.state.View() },
			"land late": func(*rapid.T) {
				if len(late) > 0 {
					m.commit(late[0])
					late = late[1:]
				}
			},
		})
		m.restart()
	})
}
