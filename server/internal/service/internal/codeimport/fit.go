package codeimport

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/problem"
)

// checkFit refuses a file whose codes would pass the cluster's limit or fill a disk, since
// a part that was claimed could not be given back. In a dry run it also fills in the report.
func (im *Import) checkFit(ctx context.Context, file *codefile.Stored) error {
	if err := im.cluster.CheckDisk(im.codes, im.codeBytes); err != nil {
		return err
	}
	preview, err := im.cluster.Preview(im.space, nil)
	if err != nil || im.codes <= preview.Room && !im.options.DryRun {
		return err
	}

	// Codes that are used or repeated need no room, so count the others.
	fresh := codeSet{seed: maphash.MakeSeed()}
	var rows int64
	err = im.eachBatch(file, func(batch []claim) error {
		found, err := im.cluster.Preview(im.space, codesOf(batch))
		if err != nil {
			return err
		}
		for i, c := range batch {
			if !c.padded {
				rows++
			}
			if !found.Used[i] {
				canonical, _ := im.codec.WideCanonical(c.code) // it has been checked
				fresh.add(canonical, c.padded)
			} else if im.options.DryRun {
				im.count(c, true)
			}
		}
		// The slack keeps a file of many repeats from being sorted again for every batch.
		if fresh.size()-preview.Room > preview.Room/4 {
			return im.checkRoom(&fresh, preview.Room)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if err := im.checkRoom(&fresh, preview.Room); err != nil || !im.options.DryRun {
		return err
	}
	im.report.Padded = fresh.padded()
	im.report.Claimed = fresh.size() - im.report.Padded
	im.report.AlreadyUsed = rows - im.report.Claimed
	return nil
}

func (im *Import) checkRoom(fresh *codeSet, room int64) error {
	fresh.dropRepeats()
	if fresh.size() <= room {
		return nil
	}
	return problem.New(problem.LimitReached,
		"the file has at least %d new codes, and the code space %q has room for %d. Nothing was claimed: raise --max-aliases",
		fresh.size(), im.space, room)
}

// A codeSet counts different codes, in 8 bytes each: 63 bits of a hash, and a lowest bit that marks a padded number.
type codeSet struct {
	seed   maphash.Seed
	hashes []uint64
}

func (s *codeSet) add(code string, padded bool) {
	hash := maphash.String(s.seed, code) << 1
	if padded {
		hash++
	}
	s.hashes = append(s.hashes, hash)
}

func (s *codeSet) dropRepeats() {
	slices.Sort(s.hashes)
	s.hashes = slices.CompactFunc(s.hashes, func(a, b uint64) bool { return a>>1 == b>>1 })
}

// size includes the repeats that were added since dropRepeats.
func (s *codeSet) size() int64 { return int64(len(s.hashes)) }

func (s *codeSet) padded() (count int64) {
	for _, hash := range s.hashes {
		count += int64(hash & 1)
	}
	return count
}
