package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ticketd/ticketd/fsm"
)

// callsAtOnce bounds the records that are read or deleted at a time.
const callsAtOnce = 16

// Contents are what a restore needs to know of an archive.
type Contents struct {
	Owner   Generation    // the latest; it has no Cluster if that cannot be read
	Records []*fsm.Record // those that have horizons, oldest first; their entries are left for Replay
	Backups []string      // oldest first
	// Doubt, unless empty, is why the owner may have gone past the records' horizons.
	Doubt string
	// Faults are files that are damaged or missing.
	Faults []string

	names []RecordName // of all records
}

// Read reads the archive, as that of its latest generation.
func (a Archive) Read(ctx context.Context) (*Contents, error) {
	l, err := a.Survey(ctx)
	if err != nil {
		return nil, err
	}
	if l.Generation == 0 {
		return nil, errors.New("it holds no archive; check the URL")
	}
	return a.read(ctx, l, l.Generation)
}

// ReadBefore reads the archive as that of the generation before one that has just been
// opened. It fails if the new one is not beside the old, before and after the reading,
// as when a directory is unmounted meanwhile.
func (a Archive) ReadBefore(ctx context.Context, opened uint64) (*Contents, error) {
	survey := func() (*Listing, error) {
		l, err := a.Survey(ctx)
		if err == nil && (!l.HasGeneration(opened) || l.oldest >= opened) {
			err = errors.New("it does not list the new generation beside the old one. Is it mounted?")
		}
		return l, err
	}
	l, err := survey()
	if err != nil {
		return nil, err
	}
	c, err := a.read(ctx, l, opened-1)
	if err == nil {
		_, err = survey()
	}
	return c, err
}

func (a Archive) read(ctx context.Context, l *Listing, owner uint64) (c *Contents, err error) {
	c = &Contents{Backups: l.Backups, names: l.records}
	c.Owner, c.Faults, err = a.Generation(ctx, owner)
	if err != nil && !errors.Is(err, ErrNoOwner) {
		return nil, err
	}
	c.Owner.Number = owner
	lost, err := a.readRecords(ctx, withHorizons(l.records), c)
	if err != nil {
		return nil, err
	}
	for _, name := range l.records {
		for _, object := range bothCopies(name.String()) {
			if name.Continues && !l.has(object) {
				c.Faults = append(c.Faults, object+" is missing")
			}
		}
	}
	c.Doubt = c.doubt(lost)
	return c, nil
}

// withHorizons picks the records whose horizons a restore reads. It leaves out those
// that are older than two full ones, and are only kept for the sake of their entries.
func withHorizons(names []RecordName) (picked []RecordName) {
	full := 0
	for _, name := range slices.Backward(names) {
		if !name.Continues && (full < 2 || name.Through == 0) {
			picked = append(picked, name)
		}
		if name.Full {
			full++
		}
	}
	slices.Reverse(picked)
	return picked
}

// readRecords adds the records that can be read to c, and returns the names of the others.
func (a Archive) readRecords(ctx context.Context, names []RecordName, c *Contents) (lost []RecordName, err error) {
	records, faults := make([]*fsm.Record, len(names)), make([][]string, len(names))
	var all errgroup.Group
	all.SetLimit(callsAtOnce)
	for i, name := range names {
		all.Go(func() (err error) {
			var payload []byte
			payload, faults[i], err = a.getEither(ctx, name.String())
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if payload == nil {
				return nil
			}
			records[i], err = parseRecord(name, payload)
			if err == nil {
				records[i].Entries = nil
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	for i, name := range names {
		c.Faults = append(c.Faults, faults[i]...)
		if records[i] == nil {
			lost = append(lost, name)
		} else {
			c.Records = append(c.Records, records[i])
		}
	}
	return lost, nil
}

// doubt checks that the records lead from the newest back to a full one, with none lost.
func (c *Contents) doubt(lost []RecordName) string {
	if len(c.Records) == 0 {
		return "it has no whole record"
	}
	newest := c.Records[len(c.Records)-1]
	switch {
	case newest.Disabled:
		return "it was disabled, and its cluster went on without horizons"
	case newest.Generation < c.Owner.Number && (c.Owner.Unbounded || c.Owner.Cluster == ""):
		return "its latest cluster has written no record, and may have gone on without horizons"
	case c.Owner.Cluster == "" && len(c.Backups) == 0:
		return "it has records and nothing else, which may have strayed here while the archive was not mounted"
	}
	link := newest
	for link.Previous != 0 {
		i := slices.IndexFunc(c.Records, func(r *fsm.Record) bool { return r.Generation == link.Generation && r.Mark.Number == link.Previous })
		if i < 0 || link.Previous >= link.Mark.Number {
			return fmt.Sprintf("both copies of record %d of generation %d are missing or damaged", link.Previous, link.Generation)
		}
		link = c.Records[i]
	}
	var needed []string
	for _, name := range lost {
		if name.compare(NameOf(link)) > 0 {
			needed = append(needed, name.String())
		}
	}
	if len(needed) > 0 {
		return "no copy of " + strings.Join(needed, ", ") + " is whole"
	}
	return ""
}
