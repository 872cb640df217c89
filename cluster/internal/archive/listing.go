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
	recordPattern = regexp.MustCompile(`^record-\d{10}-(\d{12})-([0-9a-f]{16})(?:(-full)|-(\d{15})-(\d{15})(-more)?)?\.[ab]$`)
	backupPattern = regexp.MustCompile(`^backup-(\d{10})-(\d{12})-(\d{8}T\d{6}Z)(?:-(\d{15}))?$`)
)

const backupTime = "20060102T150405Z"

func generationName(generation uint64) string { return fmt.Sprintf("generation-%010d", generation) }

// A Backup is what the name of a backup tells.
type Backup struct {
	Generation uint64
	Record     uint64 // the number of the mark after which it was taken
	Time       time.Time
	Index      uint64 // of its last entry; 0 in an archive that has no journal
}

func (n Backup) String() string {
	name := fmt.Sprintf("backup-%010d-%012d-%s", n.Generation, n.Record, n.Time.UTC().Format(backupTime))
	if n.Index > 0 {
		name += fmt.Sprintf("-%015d", n.Index)
	}
	return name
}

// ParseBackup reports whether name is a backup's.
func ParseBackup(name string) (Backup, bool) {
	match := backupPattern.FindStringSubmatch(name)
	if match == nil {
		return Backup{}, false
	}
	at, err := time.Parse(backupTime, match[3])
	return Backup{number(match[1], 10), number(match[2], 10), at, number(match[4], 10)}, err == nil
}

// A RecordName is what the name of a record tells. The zero value stands for no record.
type RecordName struct {
	Generation uint64
	Mark       fsm.ArchiveMark
	// A full record has no entries, and is named as in format 2. So a release that knows
	// no journal still finds it, and refuses the archive as a newer one.
	Full           bool
	After, Through uint64 // as in fsm.Journal
	Continues      bool
}

// NameOf returns the name under which a record is stored.
func NameOf(r *fsm.Record) RecordName {
	return RecordName{r.Generation, r.Mark, r.Previous == 0 && !r.Continues, r.After, r.Through, r.Continues}
}

func (n RecordName) String() string {
	name := fmt.Sprintf("%s-%016x", recordPrefix(n.Generation, n.Mark.Number), n.Mark.Random)
	if n.Full {
		return name + "-full"
	}
	if n.Through > 0 {
		name += fmt.Sprintf("-%015d-%015d", n.After, n.Through)
	}
	if n.Continues {
		name += "-more"
	}
	return name
}

func recordPrefix(generation, number uint64) string {
	return fmt.Sprintf("record-%010d-%012d", generation, number)
}

// compare orders records by age.
func (n RecordName) compare(other RecordName) int {
	return cmp.Or(
		cmp.Compare(n.Generation, other.Generation), cmp.Compare(n.Mark.Number, other.Mark.Number),
		cmp.Compare(n.Mark.Random, other.Mark.Random), cmp.Compare(n.Through, other.Through), cmp.Compare(n.After, other.After),
	)
}

// A Listing is what the names in an archive tell.
type Listing struct {
	Generation uint64       // the latest that has left any object; 0 if the archive is empty
	Backups    []string     // oldest first
	oldest     uint64       // the earliest such generation
	records    []RecordName // oldest first
	names      []string     // of all objects, sorted
}

// Survey lists the archive.
func (a Archive) Survey(ctx context.Context) (*Listing, error) { return a.surveyAfter(ctx, "") }

// SurveyFrom is Survey for a leader that knows of a record. If that is there and no restore has taken
// over, it lists only the records from that one on. A versioned bucket keeps a marker for each
// record that was pruned, and takes seconds or minutes to list its way through them.
func (a Archive) SurveyFrom(ctx context.Context, generation, number uint64) (*Listing, error) {
	if number == 0 {
		return a.Survey(ctx)
	}
	l, err := a.surveyAfter(ctx, recordPrefix(generation, number))
	if err != nil {
		return nil, err
	}
	if l.Generation == 0 {
		return a.Survey(ctx)
	}
	succeeded, err := a.HasSuccessor(ctx, l.Generation)
	if succeeded {
		l.Generation++
	}
	return l, err
}

func (a Archive) surveyAfter(ctx context.Context, after string) (*Listing, error) {
	names, err := a.ListAfter(ctx, after)
	l := &Listing{names: names}
	for _, name := range names {
		match := anyName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		generation := number(match[2], 10)
		l.Generation, l.oldest = max(l.Generation, generation), min(cmp.Or(l.oldest, generation), generation)
		if match := recordPattern.FindStringSubmatch(name); match != nil {
			l.records = append(l.records, RecordName{
				Generation: generation, Mark: fsm.ArchiveMark{Number: number(match[1], 10), Random: number(match[2], 16)},
				Full: match[3] != "", After: number(match[4], 10), Through: number(match[5], 10), Continues: match[6] != "",
			})
		} else if _, isBackup := ParseBackup(name); isBackup {
			l.Backups = append(l.Backups, name)
		}
	}
	slices.SortFunc(l.records, RecordName.compare)
	l.records = slices.Compact(l.records)
	return l, err
}

// number takes a part of a name that is left out for 0. The patterns admit nothing else that is no number.
func number(digits string, base int) uint64 {
	n, _ := strconv.ParseUint(digits, base, 64)
	return n
}

// Last returns the latest generation's last record, or zero if it has none.
func (l *Listing) Last() RecordName {
	if n := len(l.records); n > 0 && l.records[n-1].Generation == l.Generation {
		return l.records[n-1]
	}
	return RecordName{}
}

// LastMark returns the mark of that record.
func (l *Listing) LastMark() fsm.ArchiveMark { return l.Last().Mark }

func (l *Listing) has(object string) bool {
	_, found := slices.BinarySearch(l.names, object)
	return found
}

// HasGeneration reports whether both copies of a generation are listed. If so, no other directory has one.
func (l *Listing) HasGeneration(number uint64) bool {
	return l.has(generationName(number)+copies[0]) && l.has(generationName(number)+copies[1])
}

// HasRecord reports whether a copy of a mark's own record is listed. The records that continue it do not count:
// the state does not know which of them were stored, so one may have strayed below an unmounted archive.
func (l *Listing) HasRecord(generation, number uint64) bool {
	return slices.ContainsFunc(l.records, func(n RecordName) bool {
		return n.Generation == generation && n.Mark.Number == number && !n.Continues
	})
}
