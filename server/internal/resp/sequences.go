package resp

import (
	"slices"
	"strconv"
	"time"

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
func (s *session) increment(name []byte, inc increment) error {
	if s.batch.full() {
		s.reply()
	}
	inc.draw = slices.IndexFunc(s.batch.draws, func(d draw) bool { return d.sequence == string(name) })
	if inc.draw < 0 {
		sequence := string(name)
		issuer, err := access(s, service.Caller.Issuer, sequence)
		if err != nil {
			return err
		}
		inc.draw = len(s.batch.draws)
		s.batch.draws = append(s.batch.draws, draw{sequence, issuer})
	}
	s.batch.increments = append(s.batch.increments, inc)
	return nil
}

// get gives the last ID that was granted or burned, or null before the first.
func (s *session) get(args [][]byte) error {
	out := s.reply() // it must see the increments before it
	reader, err := access(s, service.Caller.Reader, string(args[0]))
	if err != nil {
		return err
	}
	start := time.Now()
	info, err := reader.Sequence(s.server.ctx, "")
	switch s.server.gets.ObserveCall(start, err); {
	case err != nil:
		return err
	case info.Partitioned:
		return problem.New(problem.Invalid, "the sequence %q is partitioned, and only the HTTP API can name a partition", info.Name)
	case info.Used == 0:
		out.null()
	default:
		out.bulk(strconv.FormatInt(info.Start+int64(info.Used-1)*info.Step, 10))
	}
	return nil
}
