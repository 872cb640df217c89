package store

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codec"
)

// formatKey holds the data directory's format. Every release reads it first, and
// so can tell a later format from damage.
var formatKey = []byte("format")

func (s *Store) loadFormat() error {
	text, err := unseal(s.bolt.Get(formatKey))
	if err != nil {
		return fmt.Errorf("its format: %w", err)
	}
	format, err := strconv.Atoi(string(text))
	if err != nil || format < int(fsm.FirstFormat) || format > int(fsm.NewestFormat) {
		return fmt.Errorf("format %.20q is %w", text, fsm.ErrNewer)
	}
	s.identity.Format = fsm.Format(format)
	return nil
}

func (s *Store) putFormat() error {
	format := max(s.identity.Format, fsm.FirstFormat)
	return s.bolt.Set(formatKey, seal([]byte(strconv.Itoa(int(format)))))
}

// Format returns the directory's format.
func (s *Store) Format() fsm.Format { return s.stored.Load().Format }

// RaiseFormat makes the directory's format at least format, and reports whether it
// was lower. From then on, a release that does not know the format refuses the directory.
func (s *Store) RaiseFormat(format fsm.Format) (raised bool) {
	if format <= s.Format() {
		return false
	}
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	s.identity.Format = max(s.identity.Format, format)
	s.write(func() error {
		s.ledger.countUnstamped()
		if err := s.putIdentity(); err != nil {
			return err
		}
		return s.putFormat()
	})
	s.stored.Store(new(s.identity))
	return true
}

// BlameVersion is for an error from reading data whose checksum is right. That data
// is as its writer meant it, so the cause is not damage, and a wipe is no remedy.
func BlameVersion(err error) error {
	if errors.Is(err, codec.ErrMalformed) {
		return fmt.Errorf("it is whole but cannot be read, so it must be %w", fsm.ErrNewer)
	}
	return err
}
