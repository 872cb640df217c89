package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A request is a command's number and its fields. From format 2 on, formatMark
// and the format come first. No command has that number.
const formatMark = 0

// Encode returns the request of cmd, in the earliest format that holds all of it.
func Encode(cmd Command) []byte {
	for format := FirstFormat; ; format++ {
		if request, err := format.Encode(cmd); err == nil || format == NewestFormat {
			return request
		}
	}
}

// Encode returns the request of cmd as it travels and as the log stores it. If
// the format lacks the command, or a field that is set, the error says so.
func (f Format) Encode(cmd Command) ([]byte, error) {
	number := numberOf(cmd)
	fits := commands[number].since <= f
	request := codec.Append(make([]byte, 0, 64), func(c *codec.Codec) {
		if f > FirstFormat {
			c.Byte(new(byte(formatMark)))
			f.header(c, "request")
		}
		c.Byte(&number)
		cmd.request(c)
		fits = fits && !c.Dropped()
	})
	if !fits {
		return nil, upgradePending(f)
	}
	return request, nil
}

// A decoded is a command and the format that it came in, which is that of its result too.
type decoded struct {
	cmd    Command
	format Format
}

func decode(request []byte) (decoded, error) {
	d := decoded{format: FirstFormat}
	err := codec.Read(request, func(c *codec.Codec) {
		c.SetFormat(byte(FirstFormat))
		var number byte
		c.Byte(&number)
		if number == formatMark {
			d.format.header(c, "request")
			c.Byte(&number)
		}
		d.cmd = newCommand(c, number)
		if d.cmd != nil {
			d.cmd.request(c)
		}
	})
	return d, err
}

// newCommand returns an empty command to read into, or fails the read.
func newCommand(c *codec.Codec, number byte) Command {
	command, known := commands[number]
	if !known {
		c.Fail(fmt.Errorf("command %d is %w", number, ErrNewer))
		return nil
	}
	c.Require(byte(command.since) <= c.Format())
	return command.create()
}

// The first byte of a result.
const (
	resultDone       byte = iota // the reply follows, in format 1
	resultRefused                // a problem follows
	resultInFormat               // a format follows, and the reply in it
	resultHeld                   // a Held follows; it never leaves the leader
	resultUnarchived             // a result follows, of a change that the archive lacks
)

// run applies the command and returns its result.
func (d decoded) run(t *txn) []byte {
	if d.format > t.format {
		return refusal(upgradePending(t.format))
	}
	if t.journalling() {
		return d.runJournalled(t)
	}
	return d.result(t.apply(d.cmd))
}

func (d decoded) result(err error) []byte {
	if err != nil {
		return refusal(err)
	}
	if d.format == FirstFormat {
		return codec.Append(append(make([]byte, 0, 32), resultDone), d.cmd.reply)
	}
	return codec.Append(append(make([]byte, 0, 32), resultInFormat), d.replyFields)
}

func (d decoded) replyFields(c *codec.Codec) {
	d.format.header(c, "reply")
	d.cmd.reply(c)
}

func refusal(err error) []byte {
	return codec.Append([]byte{resultRefused}, refusalFields(problem.From(err)))
}

func refusalFields(e *problem.Error) func(*codec.Codec) {
	return func(c *codec.Codec) {
		c.String((*string)(&e.Code))
		c.String(&e.Detail)
	}
}

// ReadResult fills in the reply of cmd from its result, or returns the refusal.
func ReadResult(cmd Command, result []byte) error {
	switch {
	case len(result) == 0, IsHeld(result):
		return codec.ErrMalformed
	case result[0] == resultUnarchived:
		noteLack(cmd)
		return ReadResult(cmd, result[1:])
	case result[0] == resultDone:
		return codec.Read(result[1:], cmd.reply)
	case result[0] == resultInFormat:
		return codec.Read(result[1:], decoded{cmd: cmd}.replyFields)
	}
	refused := new(problem.Error)
	if err := codec.Read(result[1:], refusalFields(refused)); err != nil {
		return err
	}
	return refused
}
