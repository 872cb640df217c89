// Package archive lays out a cluster's archive in a store of objects. It holds:
//
//	generation-G.a and .b              which cluster the archive belongs to, from generation G on
//	record-G-N-RANDOM[-full].a and .b  the record with the mark N, RANDOM
//	backup-G-N-TIME                    a backup, taken after record N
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
	"sync"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

const (
	magic = "ticketd archive\n"
	// maxObjectBytes is far above a full record of as many generators as a cluster may have.
	maxObjectBytes = 1 << 30
)

var (
	copies = [2]string{".a", ".b"}

	errDamaged = errors.New("its checksum is wrong")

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
	if data = append(data, sum[:]...); len(data) > maxObjectBytes {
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

// AppendRecord returns once both copies of a record are stored beside the cluster's last
// one, whose number is given, or 0 if it has none. A directory can be unmounted at any
// moment, and what is then written lands in the directory below, where no restore looks.
func (a Archive) AppendRecord(ctx context.Context, r *fsm.Record, last uint64) error {
	if err := a.putRecord(ctx, r); err != nil {
		return err
	}
	l, err := a.Survey(ctx)
	if err != nil || l.copiesOf(NameOf(r).String()) == len(copies) && l.hasLink(r.Generation, last) {
		return err
	}
	// If it stayed, a restore that was given the wrong directory might trust it.
	return errors.Join(fmt.Errorf("%s %w", a, ErrLacksLast), a.deleteRecord(ctx, NameOf(r)))
}

func (a Archive) putRecord(ctx context.Context, r *fsm.Record) error {
	payload, err := r.MarshalBinary()
	if err != nil {
		return err
	}
	var errs [len(copies)]error
	var both sync.WaitGroup
	for i, suffix := range copies {
		both.Go(func() {
			// No other record has its mark, so if the name is taken, the request was sent twice.
			if err := a.put(ctx, NameOf(r).String()+suffix, payload); !errors.Is(err, fs.ErrExist) {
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

// PruneRecords deletes the records before a full one. That must have been taken
// into the cluster's state, so that no later record leads back to them.
func (a Archive) PruneRecords(ctx context.Context, l *Listing, full *fsm.Record) error {
	for _, name := range l.records {
		if name.String() >= NameOf(full).String() {
			break
		}
		if err := a.deleteRecord(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (a Archive) deleteRecord(ctx context.Context, name RecordName) error {
	for _, suffix := range copies {
		if err := a.Delete(ctx, name.String()+suffix); err != nil {
			return err
		}
	}
	return nil
}

// PruneBackups deletes all but the newest backups.
func (a Archive) PruneBackups(ctx context.Context, keep int) error {
	l, err := a.Survey(ctx)
	for i := 0; err == nil && i < len(l.Backups)-keep; i++ {
		err = a.Delete(ctx, l.Backups[i])
	}
	return err
}
