package resp

import (
	"math"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

const (
	// maxSteps and fsm.MaxDraws keep a transaction within one slot of access.ReadAhead.
	maxSteps = 10_000
	// smallTransaction is the memory that every connection may use with no slot. Some
	// clients make each pipeline a transaction, and there are far fewer slots than connections.
	smallTransaction = 64 << 10
	// These are about what a step takes, and a draw without its key.
	stepBytes, drawBytes = 24, 200
)

// A transaction is increments and reads that happen at one instant, or not at all:
// the commands between MULTI and EXEC, or one GET or MGET.
type transaction struct {
	draws  []fsm.Draw     // one for each key
	places map[string]int // of the keys in draws
	steps  []step
	reads  bool

	commands int         // each has one reply, and an MGET has several steps
	refused  bool        // a command was, so EXEC will run none
	bytes    int         // of memory, roughly
	memory   access.Slot // held once it is larger than smallTransaction
}

// A step is an increment or a read of one key.
type step struct {
	draw int
	size int64 // 0 for a read
	list int   // in the first step of an MGET, how many steps it has
}

// add appends an increment, or with a size of 0 a read.
func (s *session) add(t *transaction, key []byte, inc increment) error {
	caller, err := s.authenticate()
	if err != nil {
		return err
	}
	place, seen := t.places[string(key)]
	if len(t.steps) == maxSteps || !seen && len(t.draws) == fsm.MaxDraws {
		return problem.New(problem.TooLarge, "a transaction has at most %d increments and reads, of %d keys; send several, or a pipeline without MULTI", maxSteps, fsm.MaxDraws)
	}
	var counter fsm.Counter
	name, bytes := string(key), t.bytes+stepBytes
	if !seen {
		counter, err = s.counter(caller, name)
		bytes += drawBytes + len(key)
	}
	if err == nil && t == s.multi && t.bytes <= smallTransaction && bytes > smallTransaction {
		t.memory, err = caller.Admit(s.server.ctx, access.ReadAhead, strconv.FormatInt(s.id, 10))
	}
	if err != nil {
		return err
	}
	t.bytes = bytes
	if !seen {
		if t.places == nil {
			t.places = map[string]int{}
		}
		place = len(t.draws)
		t.draws, t.places[name] = append(t.draws, fsm.Draw{Counter: counter}), place
	}
	d := &t.draws[place]
	d.Size += min(inc.size, math.MaxInt64-d.Size) // a sum that saturates is refused
	d.Consecutive = d.Consecutive || inc.consecutive
	t.steps, t.reads = append(t.steps, step{draw: place, size: inc.size}), t.reads || inc.size == 0
	return nil
}

// transact runs t, as one request in the metrics.
func (s *session) transact(t *transaction) (err error) {
	caller, err := s.authenticate()
	if err != nil || len(t.draws) == 0 {
		return err
	}
	meter, resource := s.server.gets, access.Requests
	if t == s.multi {
		meter = s.server.execs
	}
	if len(t.draws) > maxBatchSequences || len(t.steps) > shortBatch {
		resource = access.BulkWork
	}
	defer func(start time.Time) { meter.ObserveCall(start, err) }(time.Now())
	slot, err := caller.Admit(s.server.ctx, resource, t.draws[0].Name)
	if err != nil {
		return err
	}
	defer slot.Release()
	return caller.Transact(s.server.ctx, t.draws, t.reads)
}

// answer gives each command of a transaction that has run the reply that it would get alone.
func (t *transaction) answer(out *replies) {
	taken := make([]int64, len(t.draws))
	for _, step := range t.steps {
		if step.list > 0 {
			out.array(step.list)
		}
		d := &t.draws[step.draw]
		last := d.Before
		taken[step.draw] += step.size
		if taken[step.draw] > 0 {
			last = d.Block.First + (taken[step.draw]-1)*d.Block.Step
		}
		switch {
		case step.size > 0:
			out.integer(last)
		case last == fsm.NoID:
			out.null()
		default:
			out.bulk(strconv.FormatInt(last, 10))
		}
	}
}

// begin never refuses. Clients send a whole transaction before they read the reply to
// MULTI, so the rest would then run, and burn IDs that nobody sees.
func (s *session) begin([][]byte) error {
	s.multi = new(transaction)
	s.reply().status("OK")
	return nil
}

// queued replies to a command that has joined the transaction.
func (s *session) queued() {
	s.multi.commands++
	s.reply().status("QUEUED")
}

func (s *session) exec([][]byte) error {
	if s.multi == nil {
		return problem.New(problem.Invalid, "EXEC without MULTI")
	}
	defer s.endTransaction()
	if s.multi.refused {
		s.reply().failure("EXECABORT nothing was granted, because a command of the transaction was refused")
		return nil
	}
	err := s.transact(s.multi)
	if err != nil {
		s.hangUpOnOldClient()
		return err
	}
	s.reply().array(s.multi.commands)
	s.multi.answer(s.reply())
	return nil
}

// hangUpOnOldClient ends the session after a refused EXEC, if the client may be phpredis 5. That takes
// the error for the start of a list, and would wait for the rest until its time-out. It never introduces
// itself, and sends EXEC only once it has every earlier reply.
//
// A list of errors would serve it better, but ioredis returns such a list as a success.
func (s *session) hangUpOnOldClient() {
	if !s.introduced && len(s.reply().data) == 0 {
		s.sendAway()
	}
}

func (s *session) discard([][]byte) error {
	if s.multi == nil {
		return problem.New(problem.Invalid, "DISCARD without MULTI")
	}
	s.endTransaction()
	s.reply().status("OK")
	return nil
}

func (s *session) endTransaction() {
	if s.multi != nil {
		s.multi.memory.Release()
		s.multi = nil
	}
}
