// Package restore makes a new cluster of one node out of what a lost cluster has left: a backup, a node's data
// directory, or the archive. It also reads and writes backups.
//
// [Plan] reads the sources and works out the result in memory. It changes nothing. [Commit] carries a plan out.
package restore

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/internal/disk"
	"github.com/ticketd/ticketd/internal/objectstore"
)

// Sources are what a restore reads: a backup alone, or else a survivor, an archive, or both.
type Sources struct {
	Backup     io.Reader
	BackupPath string // where that comes from, for messages and for the receipt; empty for a stream

	// Survivor says that the data directory holds a stopped node of the old cluster. The new node takes its place.
	Survivor bool
	Archive  objectstore.Store
}

// Options say what a restore makes.
type Options struct {
	DataDir string
	Name    string // of the new node; a survivor's own if empty
	Skips   Skips
	Drill   bool // make a cluster for practice, which stops no other and leaves the archive alone
	Force   bool // go on despite objections, and without waiting

	Disk disk.Disk[raft.Log] // the operating system's if nil
}

// A Restoration is what a restore would do, or has done. It must be closed.
type Restoration struct {
	Drill bool `json:"drill"`
	// Exact means that the archive was whole, so nothing is lost that a client was told, and nothing is left to do by hand.
	Exact bool `json:"exact"`
	// Commit sets these two.
	ID        string `json:"id,omitempty"`
	ClusterID string `json:"cluster_id,omitempty"`

	Clock      string      `json:"clock"` // this machine's, by which snowflakes skip
	From       Origin      `json:"from"`
	LastRecord string      `json:"last_record,omitempty"` // in the archive
	Generators []Generator `json:"generators"`
	Tokens     []string    `json:"tokens"`
	Objections []string    `json:"objections"` // Commit refuses for any of them, unless it is forced
	Warnings   []string    `json:"warnings"`
	Unknown    []string    `json:"unknown"` // what no source can tell

	// Wait is how long Commit watches the archive first, because its last record is so young that its cluster may be alive.
	Wait time.Duration `json:"-"`

	sources  Sources
	options  Options
	saved    *Saved
	survivor *store.Store   // nil unless that is a source
	archive  *archiveSource // likewise
	receipt  *receipt       // nil unless the source is a file

	gap     string          // what the archive's journal lacks, if anything
	bounded map[string]bool // the paths of the generators that only a horizon bounds
}

// A Generator says what a restore does to one.
type Generator struct {
	Kind      fsm.Kind `json:"kind"`
	Name      string   `json:"name"`
	Skip      string   `json:"skip,omitempty"`
	UsedRatio float64  `json:"used_ratio"`
	UsedUp    bool     `json:"used_up"` // by this restore
	// Short means that it may stand below IDs that are in use, so it is frozen.
	Short   bool   `json:"short,omitempty"`
	Summary string `json:"summary"`

	before, after fsm.Usage
}

// Path returns KIND/NAME.
func (g Generator) Path() string { return Path(g.Kind, g.Name) }

// An Error is a failure together with what to do about it.
type Error struct {
	Cause  error
	Advice string
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Plan reads the sources, and moves every generator past all that the old cluster may have issued, in memory.
// It fails if no --force could make the restore work.
func Plan(ctx context.Context, sources Sources, options Options) (*Restoration, error) {
	if sources.Archive == nil && !options.Skips.HasUsual {
		return nil, errors.New("without an archive, a restore needs a skip for every generator")
	}
	r := &Restoration{Drill: options.Drill, sources: sources, options: options}
	if sources.Archive != nil {
		archive, err := readArchive(ctx, sources.Archive)
		if err != nil {
			return nil, err
		}
		r.archive = archive
	}
	if err := r.work(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close releases a survivor's directory, and the state.
func (r *Restoration) Close() {
	if r.survivor != nil {
		r.survivor.Close()
	}
	r.survivor, r.saved = nil, nil
}

// work makes the plan afresh, from the archive as it was last read.
func (r *Restoration) work(ctx context.Context) error {
	r.Close()
	if !r.sources.Survivor {
		if err := store.CheckEmpty(r.storeConfig()); err != nil {
			return err
		}
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := ident.CheckName(r.options.Name); err != nil {
		return err
	}

	now := clock.Now()
	r.Clock, r.Tokens = timeText(now), r.saved.TokenNames()
	skipped := r.saved.State.SkipAll(func(kind fsm.Kind, name string) fsm.Skip { return r.skipOf(kind, name, now) })
	if err := r.options.Skips.checkNames(skipped); err != nil {
		return err
	}
	r.Generators = r.report(skipped)
	r.review(now)
	return nil
}

func (r *Restoration) storeConfig() store.Config {
	return store.Config{Dir: r.options.DataDir, Disk: r.options.Disk}
}

// skipOf decides how far one generator moves.
func (r *Restoration) skipOf(kind fsm.Kind, name string, now time.Time) fsm.Skip {
	skips := r.options.Skips
	count, given := skips.of(kind, name)
	skip := fsm.Skip{Count: count, NowMS: now.UnixMilli()}
	// A skip of 0 covers nothing that was issued since, so the generator must not issue until it is told where to go on.
	skip.Freeze = given && count == 0 && !r.Drill
	if r.archive == nil {
		return skip
	}
	switch {
	case skips.names(kind, name):
		skip.CheckHorizon = true
	case r.Exact:
		// Even a code space that is journalled may have grown, unknown to the journal, into a length that is not.
		skip.Exact, skip.ToHorizon = true, kind != fsm.Sequences || r.bounded[Path(kind, name)]
	default:
		skip.ToHorizon, skip.CheckHorizon = true, true
	}
	if kind == fsm.Snowflakes {
		skip.NowMS = r.archive.leasesEnd(now).UnixMilli()
	}
	return skip
}

func (r *Restoration) report(skipped []fsm.Skipped) []Generator {
	generators := make([]Generator, len(skipped))
	for i, s := range skipped {
		generators[i] = Generator{
			Kind: s.After.Kind, Name: s.After.Name, UsedRatio: s.After.Share, UsedUp: s.After.Share >= 1 && s.Before.Share < 1,
			Short: s.Short, Summary: s.Summary, before: s.Before, after: s.After,
		}
		count, given := r.options.Skips.of(s.After.Kind, s.After.Name)
		if given {
			generators[i].Skip = strconv.FormatUint(count, 10)
		}
	}
	return generators
}
