package archive

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

var (
	anyName       = regexp.MustCompile(`^(generation|record|backup)-(\d{10})[.-]`)
	recordPattern = regexp.MustCompile(`^record-\d{10}-(\d{12})-([0-9a-f]{16})(-full)?\.[ab]$`)
	backupPattern = regexp.MustCompile(`^backup-\d{10}-\d{12}-\d{8}T\d{6}Z$`)
)

func generationName(generation uint64) string { return fmt.Sprintf("generation-%010d", generation) }

// BackupName names a backup that is taken after a record.
func BackupName(after *fsm.Record, at time.Time) string {
	return fmt.Sprintf("backup-%010d-%012d-%s", after.Generation, after.Mark.Number, at.UTC().Format("20060102T150405Z"))
}

type recordName struct {
	generation uint64
	mark       fsm.ArchiveMark
	full       bool
}

func nameOf(r *fsm.Record) recordName { return recordName{r.Generation, r.Mark, r.Previous == 0} }

func (n recordName) String() string {
	name := fmt.Sprintf("record-%010d-%012d-%016x", n.generation, n.mark.Number, n.mark.Random)
	if n.full {
		name += "-full"
	}
	return name
}

// A Listing is what the names in an archive tell.
type Listing struct {
	Generation uint64   // the latest that has left any object; 0 if the archive is empty
	Backups    []string // oldest first
	oldest     uint64   // the earliest such generation
	records    []recordName
	names      []string // of all objects
}

// Survey lists the archive.
func (a Archive) Survey(ctx context.Context) (*Listing, error) {
	names, err := a.ListAfter(ctx, "")
	l := &Listing{names: names}
	for _, name := range names {
		match := anyName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		generation := number(match[2], 10)
		l.Generation, l.oldest = max(l.Generation, generation), min(cmp.Or(l.oldest, generation), generation)
		if match := recordPattern.FindStringSubmatch(name); match != nil {
			l.records = append(l.records, recordName{generation, fsm.ArchiveMark{Number: number(match[1], 10), Random: number(match[2], 16)}, match[3] != ""})
		} else if backupPattern.MatchString(name) {
			l.Backups = append(l.Backups, name)
		}
	}
	l.records = slices.Compact(l.records)
	return l, err
}

func number(digits string, base int) uint64 {
	n, _ := strconv.ParseUint(digits, base, 64) // the patterns admit nothing else
	return n
}

// LastMark returns the mark of the latest generation's last record, or zero if it has none.
func (l *Listing) LastMark() fsm.ArchiveMark {
	if n := len(l.records); n > 0 && l.records[n-1].generation == l.Generation {
		return l.records[n-1].mark
	}
	return fsm.ArchiveMark{}
}

// copiesOf returns how many copies of a small object are listed. If all are, no other directory has one.
func (l *Listing) copiesOf(name string) (count int) {
	for _, suffix := range copies {
		if slices.Contains(l.names, name+suffix) {
			count++
		}
	}
	return count
}

// HasGeneration reports whether both copies of a generation are listed.
func (l *Listing) HasGeneration(number uint64) bool {
	return l.copiesOf(generationName(number)) == len(copies)
}

// HasRecord reports whether a copy of a record is listed.
func (l *Listing) HasRecord(generation, number uint64) bool {
	return slices.ContainsFunc(l.records, func(n recordName) bool { return n.generation == generation && n.mark.Number == number })
}

// hasLink is HasRecord, but for number 0 it looks for the generation, which comes before its first record.
func (l *Listing) hasLink(generation, number uint64) bool {
	return l.HasRecord(generation, number) || number == 0 && l.copiesOf(generationName(generation)) > 0
}

// SinceFull returns how many records follow the last full one.
func (l *Listing) SinceFull() (count int) {
	for _, name := range slices.Backward(l.records) {
		if name.full {
			break
		}
		count++
	}
	return count
}
