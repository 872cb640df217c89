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

// ReadOnly reports whether cmd changes nothing, so that its outcome is never in doubt.
func ReadOnly(cmd Command) bool { return commands[numberOf(cmd)].readOnly }

// commands lists every command under its number in the log, which is never
// reused, with the format in which it first appears. A query changes nothing, so
// the leader answers it from memory.
var commands = map[byte]commandType{
	1:  command[Retire](1),
	2:  query[Ping](1),
	3:  command[Expel](1),
	4:  command[RaiseFormat](1), // it is how a cluster leaves format 1, though the first release lacks it
	5:  command[IfUnchanged](2),
	6:  command[NoteArchive](2),
	7:  command[PlaceMark](2),
	8:  command[raiseHorizons](2),
	9:  query[AwaitJournal](3),
	10: command[jump](sinceJump),

	16: command[PutSequence](1),
	17: query[GetSequence](1),
	18: query[ListSequences](1),
	19: command[Grant](1),
	20: command[Advance](1),
	21: command[reserve](1),
	22: command[FreezeSequence](2),
	23: query[ReplayGrant](2),
	24: command[AdvancePartitions](2),
	25: query[ListLedger](2),
	26: command[giveBack](sinceGivingBack),
	28: command[ClosePartitions](3),
	29: command[Forget](3),
	30: command[GrantAll](2),
	31: query[ReadAll](2),

	32: command[PutCodeSpace](1),
	33: query[GetCodeSpace](1),
	34: query[ListCodeSpaces](1),
	35: command[Freeze](1),
	36: command[GrantRange](1),
	37: command[TakeCodes](1),
	38: command[ClaimAlias](1),
	39: command[ImportCodes](1),
	40: query[LookUpCode](1),
	41: query[ViewRange](1),

	48: command[PutSnowflake](1),
	49: query[GetSnowflake](1),
	50: query[ListSnowflakes](1),
	51: command[TakeLease](1),
	52: command[RenewLease](1),
	53: command[ReleaseLease](1),
	54: query[ListLeases](1),
	55: command[Stamp](1),

	64: command[PutToken](1),
	65: command[RevokeToken](1),
	66: query[FindToken](1),
	67: query[ListTokens](1),
	68: command[AmendToken](2),
	69: command[DeclareToken](sinceDeclaredTokens),
}

type commandType struct {
	since    Format
	readOnly bool
	create   func() Command
}

type pointerTo[C any] interface {
	*C
	Command
}

func command[C any, P pointerTo[C]](since Format) commandType {
	return commandType{since: since, create: func() Command { return P(new(C)) }}
}

func query[C any, P pointerTo[C]](since Format) commandType {
	return commandType{since: since, readOnly: true, create: func() Command { return P(new(C)) }}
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
