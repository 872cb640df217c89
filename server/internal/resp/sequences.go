package resp

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func (s *session) incr(args [][]byte) error {
	return s.increment(args[0], increment{size: 1})
}

func (s *session) incrBy(args [][]byte) error {
	size, err := strconv.ParseInt(string(args[1]), 10, 64)
	switch {
	case err != nil || size == 0:
		return problem.New(problem.Invalid, "the count must be an integer from 1 to the sequence's max_block, not %.40q", args[1])
	case size < 0:
		return noDecrement.run(s, args)
	}
	// The client uses the size integers that end at the reply, so they must be consecutive.
	return s.increment(args[0], increment{size: size, consecutive: size > 1})
}

// increment adds to the transaction, or else to the batch. Either replies later.
func (s *session) increment(key []byte, inc increment) error {
	if s.multi != nil {
		err := s.add(s.multi, key, inc)
		if err == nil {
			s.queued()
		}
		return err
	}
	inc.draw = slices.IndexFunc(s.batch.draws, func(d draw) bool { return d.key == string(key) })
	if !s.batch.hasRoomFor(inc) {
		s.reply()
		inc.draw = -1
	}
	if inc.draw < 0 {
		caller, err := s.authenticate()
		if err != nil {
			return err
		}
		d := draw{key: string(key)}
		d.counter, err = s.counter(caller, d.key)
		if err != nil {
			return err
		}
		d.issuer, err = caller.Issuer(d.counter.Name)
		if err != nil {
			return err
		}
		s.batch.caller, inc.draw = caller, len(s.batch.draws)
		s.batch.draws = append(s.batch.draws, d)
	}
	s.batch.increments = append(s.batch.increments, inc)
	return nil
}

// get gives the last ID that was granted or burned, or null before the first.
func (s *session) get(args [][]byte) error  { return s.read(args, 0) }
func (s *session) mget(args [][]byte) error { return s.read(args, len(args)) }

// read replies with a list of the given length, or with 0 with the one key's value.
func (s *session) read(keys [][]byte, list int) error {
	t := cmp.Or(s.multi, new(transaction))
	first := len(t.steps)
	for _, key := range keys {
		if err := s.add(t, key, increment{}); err != nil {
			return err
		}
	}
	t.steps[first].list = list
	if t == s.multi {
		s.queued()
		return nil
	}
	out := s.reply() // it must see the increments before it
	err := s.transact(t)
	if err == nil {
		t.answer(out)
	}
	return err
}

// setNX and set answer "make the counter 0 unless it exists", which Spring's RedisAtomicLong and many
// programs send before they count. A sequence always exists, so the reply is that nothing was set.
func (s *session) setNX(args [][]byte) error {
	err := s.checkInitialZero(args[0], args[1])
	if err == nil {
		s.reply().integer(0)
	}
	return err
}

func (s *session) set(args [][]byte) error {
	if len(args) != 3 || !is(args[2], "NX") {
		return noSet.run(s, args)
	}
	err := s.checkInitialZero(args[0], args[1])
	if err == nil {
		s.reply().null()
	}
	return err
}

// checkInitialZero refuses any other value, since its sender expects the IDs to start above it.
func (s *session) checkInitialZero(key, value []byte) error {
	if string(value) != "0" {
		return noSet.run(s, nil)
	}
	_, err := s.last(key)
	return err
}

// last returns what GET would give, or fsm.NoID for null.
func (s *session) last(key []byte) (int64, error) {
	var t transaction
	err := s.add(&t, key, increment{})
	if err != nil {
		return 0, err
	}
	err = s.transact(&t)
	return t.draws[0].Before, err
}

// exists counts the keys for which GET would give an ID.
func (s *session) exists(keys [][]byte) error {
	out := s.reply()
	var count int64
	for _, key := range keys {
		last, err := s.last(key)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return err
		}
		if err == nil && last != fsm.NoID {
			count++
		}
	}
	out.integer(count)
	return nil
}
