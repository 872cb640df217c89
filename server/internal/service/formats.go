package service

import (
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
)

// These operations use no generator, and so need no quorum.

// NewIDs makes UUIDs, ULIDs, ObjectIDs or TypeIDs. Only the last may have a prefix.
func (Maker) NewIDs(format, prefix string, count int64) ([]string, error) {
	maker, err := formats.Lookup(format)
	if err != nil {
		return nil, problem.New(problem.NotFound, "%v", err)
	}
	if prefix != "" {
		if maker, err = formats.WithPrefix(format, prefix); err != nil {
			return nil, invalid(err)
		}
	}
	return maker.Many(int(count))
}

// Decode reads an ID of any format. A snowflake needs its layout.
func (Browser) Decode(value, layout, epoch, tick string) (formats.Decoded, error) {
	decoded, err := formats.Decode(value, layout, epoch, tick)
	return decoded, invalid(err)
}

// invalid blames the request for an error, if there is one.
func invalid(err error) error {
	if err != nil {
		return problem.New(problem.Invalid, "%v", err)
	}
	return nil
}
