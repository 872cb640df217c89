package resp

import (
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func init() {
	commands["INCR"] = command{1, 1, "INCR name", (*session).incr}
	commands["INCRBY"] = command{2, 2, "INCRBY name count", (*session).incrBy}
	commands["GET"] = command{1, 1, "GET name", (*session).get}

	refuse(errDecrement, "DECR", "DECRBY")
	refuse(problem.New(problem.Invalid, "a sequence cannot be set; create one with `ticketd sequence create`, or move one on with `ticketd sequence advance`"),
		"SET", "SETNX", "SETEX", "GETSET", "MSET")
	refuse(problem.New(problem.Invalid, "a sequence is never forgotten, or it would start again; retire one with `ticketd sequence delete`"),
		"DEL", "UNLINK", "GETDEL", "EXPIRE", "PEXPIRE", "FLUSHDB", "FLUSHALL")
}

var errDecrement = problem.New(problem.Invalid, "a sequence never moves back, or it would issue an ID twice")

// refuse answers commands that would break the promise with the reason why.
func refuse(reason error, names ...string) {
	for _, name := range names {
		commands[name] = command{0, maxArgs, name, func(*session, [][]byte) error { return reason }}
	}
}

func (s *session) incr(args [][]byte) error {
	return s.increment(args[0], increment{size: 1})
}

func (s *session) incrBy(args [][]byte) error {
	size, err := strconv.ParseInt(string(args[1]), 10, 64)
	switch {
	case err != nil || size == 0:
		return problem.New(problem.Invalid, "the count must be an integer from 1 to the sequence's max_block, not %.40q", args[1])
	case size < 0:
		return errDecrement
	}
	// Its caller takes the count of integers up to the reply as its own.
	return s.increment(args[0], increment{size: size, consecutive: true})
}

// increment adds to the batch, which replies later.
func (s *session) increment(name []byte, inc increment) error {
	if s.batch.full() {
		s.reply()
	}
	if inc.draw = s.batch.find(name); inc.draw < 0 {
		sequence := string(name)
		if err := s.check(Draw, sequence); err != nil {
			return err
		}
		inc.draw = s.batch.open(sequence)
	}
	s.batch.increments = append(s.batch.increments, inc)
	return nil
}

func (s *session) check(access Access, sequence string) error {
	if err := s.authorize(access, sequence); err != nil {
		return err
	}
	return fsm.CheckName(sequence)
}

// get gives the last ID that was granted or burned, or null before the first.
func (s *session) get(args [][]byte) error {
	out := s.reply() // it must see the increments before it
	query := &fsm.GetSequence{Name: string(args[0])}
	if err := s.check(Read, query.Name); err != nil {
		return err
	}
	if err := s.server.config.Node.Do(s.server.ctx, query); err != nil {
		return err
	}
	switch info := query.Info; {
	case info.Partitioned:
		return problem.New(problem.Invalid, "the sequence %q is partitioned, and only the HTTP API can name a partition", query.Name)
	case info.Used == 0:
		out.null()
	default:
		out.bulk(strconv.FormatInt(info.Start+int64(info.Used-1)*info.Step, 10))
	}
	return nil
}
