package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/wire"
)

// A Command is a request to the state. It is a struct that holds the request's
// fields and, once it has succeeded, the reply's.
type Command interface {
	op() op
	request(*wire.Codec)
	reply(*wire.Codec)
	// apply checks everything first, so that a refusal changes nothing.
	apply(*txn) error
}

// A query is a command that changes nothing. The leader answers it from memory.
type query interface {
	Command
	readOnly()
}

// op names a command in the log. A number is never reused, and the encoding of
// its request never changes. The ranges: 1 to 15 for the cluster, from 16 for
// sequences, from 32 for code spaces, from 48 for snowflakes, from 64 for tokens.
type op byte

var commands = map[op]func() Command{}

// register makes the command type C known to the decoder.
func register[C any, P interface {
	*C
	Command
}]() {
	code := P(new(C)).op()
	if commands[code] != nil {
		panic(fmt.Sprintf("two commands have the number %d", code))
	}
	commands[code] = func() Command { return P(new(C)) }
}

// Encode returns the request of cmd as it travels and as the log stores it.
func Encode(cmd Command) []byte {
	return wire.Append(append(make([]byte, 0, 64), byte(cmd.op())), cmd.request)
}

func decode(request []byte) (Command, error) {
	if len(request) == 0 {
		return nil, wire.ErrMalformed
	}
	create := commands[op(request[0])]
	if create == nil {
		return nil, fmt.Errorf("command %d is %w", request[0], ErrNewer)
	}
	cmd := create()
	if err := wire.Read(request[1:], cmd.request); err != nil {
		return nil, fmt.Errorf("command %d: %w", request[0], err)
	}
	return cmd, nil
}

// The first byte of a result.
const (
	resultDone byte = iota
	resultRefused
)

func encodeResult(cmd Command, err error) []byte {
	if err != nil {
		return wire.Append([]byte{resultRefused}, refusalFields(problem.From(err)))
	}
	return wire.Append(append(make([]byte, 0, 32), resultDone), cmd.reply)
}

// ReadResult fills in the reply of cmd from its result, or returns the refusal.
func ReadResult(cmd Command, result []byte) error {
	if len(result) == 0 {
		return wire.ErrMalformed
	}
	if result[0] == resultDone {
		return wire.Read(result[1:], cmd.reply)
	}
	refusal := new(problem.Error)
	if err := wire.Read(result[1:], refusalFields(refusal)); err != nil {
		return err
	}
	return refusal
}

func refusalFields(e *problem.Error) func(*wire.Codec) {
	return func(c *wire.Codec) {
		c.String((*string)(&e.Code))
		c.String(&e.Detail)
	}
}

// ReadOnly reports whether cmd changes nothing, so that its outcome is never in doubt.
func ReadOnly(cmd Command) bool {
	_, ok := cmd.(query)
	return ok
}
