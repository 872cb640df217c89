package store

import (
	"fmt"

	"github.com/ticketd/ticketd/internal/codec"
)

// The keys that Raft uses in its stable store.
const (
	currentTermKey   = "CurrentTerm"
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

var voteKey = []byte("vote")

// vote is all of Raft's stable store, kept as one record. Raft writes a vote's
// term and then its candidate; a crash in between would leave a vote in the new
// term for the old candidate (hashicorp/raft#661).
type vote struct {
	currentTerm uint64
	term        uint64
	candidate   []byte
}

func (v *vote) fields(c *codec.Codec) {
	c.Uint(&v.currentTerm)
	c.Uint(&v.term)
	c.Bytes(&v.candidate)
}

func (s *Store) parseVote(data []byte) error { return codec.Read(data, s.vote.fields) }

func (s *Store) putVote() error {
	return s.bolt.Set(voteKey, s.ledger.stamp(voteRecord, codec.Append(nil, s.vote.fields)))
}

// Vote returns the last term in which this node voted, and the address of its candidate.
func (s *Store) Vote() (term uint64, candidate string) {
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	return s.vote.term, string(s.vote.candidate)
}

// SetUint64 is a part of raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	switch string(key) {
	case currentTermKey:
		s.vote.currentTerm = value
		s.write(s.putVote)
	case voteTermKey:
		s.pendingVoteTerm = value
	default:
		return unknownKey(key)
	}
	return nil
}

// Set is a part of raft.StableStore.
func (s *Store) Set(key, value []byte) error {
	if string(key) != voteCandidateKey {
		return unknownKey(key)
	}
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	s.vote.term, s.vote.candidate = s.pendingVoteTerm, value
	s.write(s.putVote)
	return nil
}

// GetUint64 is a part of raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	switch string(key) {
	case currentTermKey:
		return s.vote.currentTerm, nil
	case voteTermKey:
		return s.vote.term, nil
	}
	return 0, unknownKey(key)
}

// Get is a part of raft.StableStore.
func (s *Store) Get(key []byte) ([]byte, error) {
	if string(key) != voteCandidateKey {
		return nil, unknownKey(key)
	}
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	return s.vote.candidate, nil
}

func unknownKey(key []byte) error { return fmt.Errorf("the stable store has no place for %q", key) }

// RaiseTerm makes the current term at least term. Raft must not be running.
func (s *Store) RaiseTerm(term uint64) {
	s.voteMu.Lock()
	defer s.voteMu.Unlock()
	s.vote.currentTerm = max(s.vote.currentTerm, term)
	s.write(s.putVote)
}
