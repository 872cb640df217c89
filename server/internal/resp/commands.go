package resp

import (
	"github.com/ticketd/ticketd/internal/problem"
)

// A command either gives exactly one reply, or returns the refusal to give.
type command struct {
	minArgs, maxArgs int
	usage            string
	run              func(s *session, args [][]byte) error
}

// commands is filled by the files that hold them. Its keys are in upper case.
var commands = map[string]command{}

const longestCommandName = 16

func (s *session) dispatch(name []byte, args [][]byte) {
	var buffer [longestCommandName]byte
	upper := buffer[:copy(buffer[:], name)]
	for i, b := range upper {
		if 'a' <= b && b <= 'z' {
			upper[i] -= 'a' - 'A'
		}
	}

	var err error
	cmd, known := commands[string(upper)]
	switch {
	case s.inTransaction:
		err = s.refuseTransaction(string(upper))
	case !known:
		err = problem.New(problem.Invalid, "unknown command %.40q; ticketd has INCR, INCRBY and GET", name)
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		err = problem.New(problem.Invalid, "wrong number of arguments; send %s", cmd.usage)
	default:
		err = cmd.run(s, args)
	}
	if err != nil {
		s.reply().refusal(err)
	}
}

func init() {
	// Clients send a whole transaction before they read the reply to MULTI. To
	// refuse that alone would let the rest run, and burn IDs that nobody sees. So
	// it is accepted, and then fails as one with a bad command does in Redis.
	commands["MULTI"] = command{0, 0, "MULTI", func(s *session, _ [][]byte) error {
		s.inTransaction = true
		s.reply().status("OK")
		return nil
	}}
}

func (s *session) refuseTransaction(name string) error {
	const advice = "ticketd has no transactions; send the commands as a plain pipeline, without MULTI"
	switch name {
	case "EXEC":
		s.inTransaction = false
		s.reply().failure("EXECABORT " + advice)
	case "DISCARD":
		s.inTransaction = false
		s.reply().status("OK")
	case "QUIT":
		return s.quit(nil)
	default:
		return problem.New(problem.Invalid, advice)
	}
	return nil
}
