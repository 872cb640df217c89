package fsm

import "github.com/ticketd/ticketd/internal/codec"

// LastMark returns the last mark in the log that led to this state, or zero.
func (s *State) LastMark() ArchiveMark {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.archive.lastMark()
}

// ApplyRestrictions is ApplyInDoubt for an entry that follows a whole journal. It leaves out what would have waited
// for the journal, since nobody was told of that, and what horizons bound. So it leaves no gap in a ledger.
// It keeps what takes effect even while the archive is away, such as the revoking of a token.
func (s *State) ApplyRestrictions(index uint64, data []byte) error {
	var e entry
	if err := codec.Read(data, e.fields); err != nil {
		return err
	}
	var kept [][]byte
	for _, request := range e.requests {
		d, err := decode(request)
		if err != nil {
			return err
		}
		role := s.roleIn(e.Header, d.cmd)
		if role == roleRestricts || role == roleInternal {
			kept = append(kept, request)
		}
	}
	e.requests = kept
	return s.ApplyInDoubt(index, codec.Append(nil, e.fields))
}

func (s *State) roleIn(header Header, cmd Command) role {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return (&txn{contents: &s.contents, Header: header}).roleOf(cmd)
}
