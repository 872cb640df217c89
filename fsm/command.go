package fsm

import (
	"reflect"

	"github.com/ticketd/ticketd/internal/codec"
)

// A Command is a request to the state. It is a struct that holds the request's
// fields and, once it has succeeded, the reply's.
type Command interface {
	request(*codec.Codec)
	reply(*codec.Codec)
	// apply checks everything first, so that a refusal changes nothing.
	apply(*txn) error
}

// A query is a command that changes nothing. The leader answers it from memory.
type query interface {
	Command
	readOnly()
}

// ReadOnly reports whether cmd changes nothing, so that its outcome is never in doubt.
func ReadOnly(cmd Command) bool {
	_, ok := cmd.(query)
	return ok
}

// commands lists every command under its number in the log, which is never
// reused, with the format in which it first appears.
var commands = map[byte]commandType{
	1: command[Retire](1),
	2: command[Ping](1),
	3: command[Expel](1),
	4: command[RaiseFormat](1), // it is how a cluster leaves format 1, though the first release lacks it
	5: command[IfUnchanged](2),

	16: command[PutSequence](1),
	17: command[GetSequence](1),
	18: command[ListSequences](1),
	19: command[Grant](1),
	20: command[Advance](1),
	21: command[reserve](1),

	32: command[PutCodeSpace](1),
	33: command[GetCodeSpace](1),
	34: command[ListCodeSpaces](1),
	35: command[Freeze](1),
	36: command[GrantRange](1),
	37: command[TakeCodes](1),
	38: command[ClaimAlias](1),
	39: command[ImportCodes](1),
	40: command[LookUpCode](1),
	41: command[ViewRange](1),

	48: command[PutSnowflake](1),
	49: command[GetSnowflake](1),
	50: command[ListSnowflakes](1),
	51: command[TakeLease](1),
	52: command[RenewLease](1),
	53: command[ReleaseLease](1),
	54: command[ListLeases](1),
	55: command[Stamp](1),

	64: command[PutToken](1),
	65: command[RevokeToken](1),
	66: command[FindToken](1),
	67: command[ListTokens](1),
}

type commandType struct {
	since  Format
	create func() Command
}

func command[C any, P interface {
	*C
	Command
}](since Format) commandType {
	return commandType{since, func() Command { return P(new(C)) }}
}

// commandNumbers is commands the other way round.
var commandNumbers = func() map[reflect.Type]byte {
	numbers := map[reflect.Type]byte{}
	for number, command := range commands {
		numbers[reflect.TypeOf(command.create())] = number
	}
	return numbers
}()

func numberOf(cmd Command) byte { return commandNumbers[reflect.TypeOf(cmd)] }
