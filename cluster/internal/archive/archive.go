// Package archive lays out a cluster's archive in a store of objects. It holds:
//
//	generation-G.a and .b                    which cluster the archive belongs to, from generation G on
//	record-G-N-RANDOM-full.a and .b          the record with the mark N, RANDOM, if it has every generator
//	record-G-N-RANDOM-AFTER-THROUGH.a and .b any other with that mark, and the entries between those indexes
//	record-...-AFTER-THROUGH-more.a and .b   further entries under the same mark
//	backup-G-N-TIME-INDEX                    a backup, taken after record N
//	start-NODE-N                             a node's Nth start after a clean stop
//
// Format 2 has no entries in its records, and so no indexes in its names.
//
// Small objects are stored twice, each with a checksum, so that one lost or damaged
// file loses nothing. Names sort by age. Anything else in the store is left alone.
package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

const (
	magic = "ticketd archive\n"
	// maxObjectBytes is far above a full record of as many generators as a cluster may have.
	maxObjectBytes = 1 << 30
	// leastBytesPerSecond is the slowest upload that a record is given time for.
	leastBytesPerSecond = 256 << 10
)

var (
	copies = [2]string{".a", ".b"}

	errDamaged = errors.New("its checksum is wrong")

	// ErrSucceeded means that a restore has opened the next generation.
	ErrSucceeded = errors.New("a restore has taken the archive over")

	// ErrLacksLast follows the name of a store that is not the one with a cluster's records.
	ErrLacksLast = errors.New("lacks this cluster's last record. Is it mounted, and the same on every node? " +
		"If it is lost, run `ticketd archive disable --force` and then `ticketd archive enable`")
)

// An Archive is safe for concurrent use.
type Archive struct {
	objectstore.Store
}

func bothCopies(name string) []string { return []string{name + copies[0], name + copies[1]} }

// put stores one copy of a small object.
func (a Archive) put(ctx context.Context, name string, payload []byte) error {
	data := append([]byte(magic), payload...)
	sum := sha256.Sum256(data)
	data = append(data, sum[:]...)
	if len(data) > maxObjectBytes {
		return fmt.Errorf("%s would have %d bytes, and may have %d", name, len(data), maxObjectBytes)
	}
	return a.Create(ctx, name, bytes.NewReader(data), int64(len(data)))
}

// get reads one copy of a small object.
func (a Archive) get(ctx context.Context, name string) (payload []byte, err error) {
	object, err := a.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data, err := io.ReadAll(io.LimitReader(object, maxObjectBytes))
	if err != nil {
		return nil, err
	}
	end := len(data) - sha256.Size
	if end < len(magic) || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, errDamaged
	}
	return data[len(magic):end], nil
}

// getEither reads both copies. It returns the payload if either is whole, and
// what is wrong with each that is not. Only a store that fails is an error.
func (a Archive) getEither(ctx context.Context, name string) (payload []byte, faults []string, err error) {
	for _, suffix := range copies {
		switch data, getErr := a.get(ctx, name+suffix); {
		case getErr == nil:
			payload = data
		case errors.Is(getErr, fs.ErrNotExist):
			faults = append(faults, name+suffix+" is missing")
		case errors.Is(getErr, errDamaged):
			faults = append(faults, name+suffix+" is damaged")
		default:
			faults, err = append(faults, fmt.Sprintf("%s cannot be read: %v", name+suffix, getErr)), getErr
		}
	}
	if payload != nil {
		err = nil
	}
	return payload, faults, err
}

// A Link is the archive's last record, and an object that shows that a store is that archive.
type Link struct {
	RecordName
	object string
}

// Link returns the link to a generation's last record. Before its first, the generation itself stands in.
func (l *Listing) Link(generation uint64) Link {
	link, name := Link{RecordName: l.Last()}, l.Last().String()
	if link.Generation == 0 {
		name = generationName(generation)
	}
	link.object = name + copies[0]
	if !l.has(link.object) && l.has(name+copies[1]) {
		link.object = name + copies[1]
	}
	return link
}

// Append stores a record, in two round trips and with no listing. Each may take limit, and more for a large record.
//
// The first writes both copies. The second checks that they lie beside the last record, and that no restore has
// taken over. A directory can be unmounted at any moment, and what is then written lands in the
// directory below, where no restore looks.
func (a Archive) Append(ctx context.Context, r *fsm.Record, last Link, limit time.Duration) (Link, error) {
	payload, err := r.MarshalBinary()
	if err != nil {
		return last, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit+time.Duration(len(payload))*time.Second/leastBytesPerSecond)
	defer cancel()
	name := NameOf(r)
	if err := a.putRecord(ctx, name, payload); err != nil {
		return last, err
	}
	own := bothCopies(name.String())
	found, err := a.Has(ctx, slices.Concat(own, []string{last.object}, bothCopies(generationName(r.Generation+1)))...)
	switch {
	case err != nil:
		return last, err
	case slices.Contains(found[3:], true):
		return last, ErrSucceeded
	case slices.Contains(found[:3], false):
		// If it stayed, a restore that was given the wrong directory might trust it.
		return last, errors.Join(fmt.Errorf("%s %w", a, ErrLacksLast), a.deleteRecord(ctx, name))
	}
	return Link{name, own[0]}, nil
}

// AddBackup stores a backup, and checks that it lies in its generation's archive.
func (a Archive) AddBackup(ctx context.Context, name Backup, content io.Reader, size int64, owner Generation) error {
	// If the name is taken, the request was sent twice.
	if err := a.Create(ctx, name.String(), content, size); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	found, err := a.Has(ctx, append(bothCopies(generationName(owner.Number)), name.String())...)
	if err != nil || found[2] && (found[0] || found[1]) {
		return err
	}
	return errors.Join(fmt.Errorf("%s %w", a, ErrLacksLast), a.Delete(ctx, name.String()))
}

func (a Archive) putRecord(ctx context.Context, name RecordName, payload []byte) error {
	var errs [len(copies)]error
	var both sync.WaitGroup
	for i, suffix := range copies {
		both.Go(func() {
			// No other record has its mark and entries, so if the name is taken, the request was sent twice.
			if err := a.put(ctx, name.String()+suffix, payload); !errors.Is(err, fs.ErrExist) {
				errs[i] = err
			}
		})
	}
	both.Wait()
	if errs[0] != nil {
		return errs[0]
	}
	return errs[1]
}

func (a Archive) deleteRecord(ctx context.Context, name RecordName) error {
	for _, suffix := range copies {
		if err := a.Delete(ctx, name.String()+suffix); err != nil {
			return err
		}
	}
	return nil
}
