package fsm

// Validate returns the refusal that cmd would meet whatever the state holds. Call it
// before proposing a command, so that a malformed one is not stored on every node.
func Validate(cmd Command) (err error) {
	switch cmd := cmd.(type) {
	case *IfUnchanged:
		err = Validate(cmd.Change)
	case *PutSequence:
		err = cmd.check()
	case *AdvancePartitions:
		err = cmd.check()
	case *PutCodeSpace:
		_, err = cmd.define()
	case *PutSnowflake:
		_, err = cmd.check()
	case *PutToken:
		err = cmd.Token.check(NewestFormat)
	}
	return err
}
