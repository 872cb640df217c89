package service

import (
	"context"

	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
)

// These operations use no generator, and so need no quorum.

// NewIDs asks for IDs that need no generator.
type NewIDs struct {
	Format string `path:"format" enum:"uuid4,uuid7,ulid,typeid,objectid"`
	Count  Count  `json:"count"`
	Prefix string `json:"prefix"` // For `typeid` only: the type that each ID starts with.
}

// IDs is a list of IDs. As text, it has one a line.
type IDs struct {
	IDs       []string `json:"ids"`
	Formatted []string `json:"formatted,omitempty"` // Each as people read it, if they are of a sequence with a format.
}

// Lines returns the reply as text.
func (r IDs) Lines() []string { return r.IDs }

// NewIDs makes UUIDs, ULIDs, ObjectIDs or TypeIDs.
func (Maker) NewIDs(_ context.Context, req NewIDs) (IDs, error) {
	maker, err := formats.Lookup(req.Format)
	if err != nil {
		return IDs{}, problem.New(problem.NotFound, "%v", err)
	}
	if req.Prefix != "" {
		maker, err = formats.WithPrefix(req.Format, req.Prefix)
	}
	if err != nil {
		return IDs{}, invalid(err)
	}
	ids, err := maker.Many(int(req.Count))
	return IDs{IDs: ids}, err
}

// A DecodeQuery asks about an ID of any format.
type DecodeQuery struct {
	Value string `path:"value"`
	LayoutChoice
}

// Decode reads an ID of any format. A snowflake needs its layout.
func (Browser) Decode(_ context.Context, query DecodeQuery) (formats.Decoded, error) {
	decoded, err := formats.Decode(query.Value, query.Layout, string(query.Epoch), query.Tick)
	return decoded, invalid(err)
}

// invalid blames the request for an error, if there is one.
func invalid(err error) error {
	if err != nil {
		return problem.New(problem.Invalid, "%v", err)
	}
	return nil
}
