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

// commands is all that the port answers. Its keys are in upper case.
var commands = map[string]command{
	"INCR":    {1, 1, "INCR name", (*session).incr},
	"INCRBY":  {2, 2, "INCRBY name count", (*session).incrBy},
	"GET":     {1, 1, "GET name", (*session).get},
	"MGET":    {1, maxArgs, "MGET name...", (*session).mget},
	"EXISTS":  {1, maxArgs, "EXISTS name...", (*session).exists},
	"SETNX":   {2, 2, "SETNX name 0", (*session).setNX},
	"SET":     {2, maxArgs, "SET name 0 NX", (*session).set},
	"MULTI":   {0, 0, "MULTI", (*session).begin},
	"EXEC":    {0, 0, "EXEC", (*session).exec},
	"DISCARD": {0, 0, "DISCARD", (*session).discard},

	// These are what clients send when they connect. None tells anything about the
	// cluster, so none needs a token.
	"AUTH":    {1, 2, "AUTH [user] token", (*session).auth},
	"HELLO":   {0, 6, "HELLO [2|3 [AUTH user token] [SETNAME name]]", (*session).hello},
	"PING":    {0, 1, "PING [text]", (*session).ping},
	"ECHO":    {1, 1, "ECHO text", (*session).ping},
	"SELECT":  {1, 1, "SELECT 0", (*session).selectDatabase},
	"CLIENT":  {1, maxArgs, "CLIENT SETNAME|GETNAME|SETINFO|ID|INFO", (*session).client},
	"COMMAND": {0, maxArgs, "COMMAND", (*session).describeCommands},
	"CONFIG":  {2, maxArgs, "CONFIG GET name", (*session).config},
	"INFO":    {0, maxArgs, "INFO", (*session).info},
	"ROLE":    {0, 0, "ROLE", (*session).role},
	"QUIT":    {0, 0, "QUIT", (*session).quit},

	// These make the node a Sentinel.
	"SENTINEL":     {1, maxArgs, "SENTINEL MASTERS", (*session).sentinel},
	"SUBSCRIBE":    {1, maxArgs, "SUBSCRIBE channel...", (*session).subscribe},
	"PSUBSCRIBE":   {1, maxArgs, "PSUBSCRIBE pattern...", (*session).psubscribe},
	"UNSUBSCRIBE":  {0, maxArgs, "UNSUBSCRIBE [channel...]", (*session).unsubscribe},
	"PUNSUBSCRIBE": {0, maxArgs, "PUNSUBSCRIBE [pattern...]", (*session).punsubscribe},

	// These could make a sequence issue an ID twice, so they are refused with the reason.
	"DECR": noDecrement, "DECRBY": noDecrement,
	"SETEX": noSet, "GETSET": noSet, "MSET": noSet,
	"DEL": noDelete, "UNLINK": noDelete, "GETDEL": noDelete, "EXPIRE": noDelete, "PEXPIRE": noDelete, "FLUSHDB": noDelete, "FLUSHALL": noDelete,
}

// inTransaction is what may follow MULTI.
var inTransaction = map[string]bool{"INCR": true, "INCRBY": true, "GET": true, "MGET": true, "EXEC": true, "DISCARD": true, "QUIT": true}

// whileSubscribed is what a subscriber may send in version 2 of the protocol, which cannot tell a reply from a message.
var whileSubscribed = map[string]bool{"SUBSCRIBE": true, "PSUBSCRIBE": true, "UNSUBSCRIBE": true, "PUNSUBSCRIBE": true, "PING": true, "QUIT": true}

var (
	noDecrement = refusing("a sequence never moves back, or it would issue an ID twice")
	noSet       = refusing("a sequence cannot be set; create one with `ticketd sequence create`, or move one on with `ticketd sequence advance`")
	noDelete    = refusing("a sequence is never forgotten, or it would start again; retire one with `ticketd sequence delete`")
)

func refusing(reason string) command {
	return command{maxArgs: maxArgs, run: func(*session, [][]byte) error { return problem.New(problem.Invalid, "%s", reason) }}
}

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
	case !known:
		err = problem.New(problem.Invalid, "unknown command %.40q; ticketd has INCR, INCRBY and GET", name)
	case s.multi != nil && !inTransaction[string(upper)]:
		err = problem.New(problem.Invalid, "a transaction can hold INCR, INCRBY, GET and MGET, but not %s", string(upper))
	case s.heard != nil && !s.out.resp3 && !whileSubscribed[string(upper)]:
		err = problem.New(problem.Invalid, "a subscriber cannot send %s; use another connection", string(upper))
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		err = problem.New(problem.Invalid, "wrong number of arguments; send %s", cmd.usage)
	default:
		err = cmd.run(s, args)
	}
	if err != nil {
		if s.multi != nil {
			s.multi.refused = true
		}
		s.auditDenial(cmd.usage, err)
		s.reply().refusal(err)
	}
}
