package resp

import (
	"slices"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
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
	return s.increment(args[0], increment{size: size, consecutive: true})
}

// increment adds to the batch, which replies later.
func (s *session) increment(key []byte, inc increment) error {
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
		if d.counter, err = s.counter(caller, d.key); err != nil {
			return err
		}
		if d.issuer, err = caller.Issuer(d.counter.Name); err != nil {
			return err
		}
		s.batch.caller, inc.draw = caller, len(s.batch.draws)
		s.batch.draws = append(s.batch.draws, d)
	}
	s.batch.increments = append(s.batch.increments, inc)
	return nil
}

// get gives the last ID that was granted or burned, or null before the first.
func (s *session) get(args [][]byte) error {
	out := s.reply() // it must see the increments before it
	caller, err := s.authenticate()
	if err != nil {
		return err
	}
	counter, err := s.counter(caller, string(args[0]))
	if err != nil {
		return err
	}
	start := time.Now()
	info, err := s.server.describe(caller, counter)
	switch s.server.gets.ObserveCall(start, err); {
	case err != nil:
		return err
	case info.Partitioned && counter.Partition == "":
		return problem.New(problem.Invalid, "the sequence %q is partitioned, so a key must be its redis_prefix and a partition", info.Name)
	case info.Used == 0:
		out.null()
	default:
		out.bulk(strconv.FormatInt(info.Start+int64(info.Used-1)*info.Step, 10))
	}
	return nil
}

func (s *Server) describe(caller service.Caller, counter fsm.Counter) (info fsm.SequenceInfo, err error) {
	reader, err := caller.Reader(counter.Name)
	if err != nil {
		return info, err
	}
	slot, err := caller.Admit(s.ctx, service.Requests, counter.Name)
	if err != nil {
		return info, err
	}
	defer slot.Release()
	return reader.Sequence(s.ctx, counter.Partition)
}
