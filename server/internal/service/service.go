// Package service is all that a client can ask of a node, whatever protocol it speaks: one
// method for each operation. Start at [Service.Authenticate].
//
// An operation's receiver says who may call it; see access.go. Its parameters and its reply are
// structs, whose tags give their names and limits in the API, and whose comments become the API's help.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/stock"
)

// Log is the replicated state and the way to change it. See cluster.Node.
type Log interface {
	Do(context.Context, fsm.Command) error
	CatchUp(context.Context) error
	Settle(context.Context)
	Serving() error
	Ready(context.Context) error
	Follows() (term uint64, ok bool)
	Backup(context.Context) (backup io.Reader, size int64, err error)
	State() *fsm.State
	Format() fsm.Format
	Limits() fsm.Limits
}

// Config is what a Service works with.
type Config struct {
	Log     Log
	Members Members
	Now     func() time.Time
	// Logger gets the audit lines.
	Logger *slog.Logger
	// NodeName tells this node's ranges of codes from other nodes'.
	NodeName string
	// FileDir is the data directory. It holds the files of imports while they run.
	FileDir string
	// AdminTokens turn on the checking of tokens, unless there are none.
	AdminTokens []string
}

// A Service is safe for concurrent use.
type Service struct {
	Counts
	*access.Gate
	config Config

	ids        *stock.Stock[int64]
	codes      *stock.Stock[string]
	snowflakes snowflakeMemory
	ciphers    sync.Map // of public IDs, by generator: at most one for each

	probing singleflight.Group
	digests digests
}

// Counts say what this node has done with IDs and codes.
type Counts struct {
	Sequences, CodeSpaces, Snowflakes stock.Flow
	ClockRefusals                     atomic.Uint64
}

// New returns a service whose memory is empty. The caller must close it.
func New(config Config) *Service {
	s := &Service{config: config}
	s.Gate = access.New(access.Config{
		Node: config.Log, Now: config.Now, Logger: cmp.Or(config.Logger, slog.Default()), AdminTokens: config.AdminTokens,
	})
	s.ids = stock.NewIDs(config.Log, &s.Sequences)
	s.codes = stock.NewCodes(config.Log, config.NodeName, &s.CodeSpaces)
	s.snowflakes = snowflakeMemory{Service: s, flakes: map[string]*flake{}}
	return s
}

// Close releases this node's leases.
func (s *Service) Close() {
	s.snowflakes.close()
	s.Gate.Close()
}

// do runs a command at the leader, unless it is malformed.
func (s *Service) do(ctx context.Context, cmd fsm.Command) error {
	if err := fsm.Validate(cmd); err != nil {
		return err
	}
	if err := s.checkSpelling(ctx, cmd); err != nil {
		return err
	}
	if err := s.awaitSoundState(ctx); err != nil {
		return err
	}
	return s.config.Log.Do(ctx, cmd)
}

// awaitSoundState refuses while the state may be an old one: after a cold start, until the
// archive has vouched for the disks, and for good if it shows that they were rolled back.
func (s *Service) awaitSoundState(ctx context.Context) error {
	archive := s.config.Log.State().Archive()
	if archive.Refusal() == nil {
		return nil
	}
	// The leader refuses any query until then, and Do waits for a check that is under way.
	return s.config.Log.Do(ctx, new(fsm.FindToken))
}

// currentState returns this node's state, once it holds all that was committed before the call.
func (s *Service) currentState(ctx context.Context) (*fsm.State, error) {
	if err := s.config.Log.CatchUp(ctx); err != nil {
		return nil, err
	}
	return s.config.Log.State(), s.awaitSoundState(ctx)
}

// awaitJournal is for what was read from this node's own state. It returns once the archive
// has all of that, since a restore must not forget what somebody has been shown.
func (s *Service) awaitJournal(ctx context.Context, kind fsm.Kind, names ...string) error {
	return s.await(ctx, &fsm.AwaitJournal{Kind: kind, Names: names})
}

func (s *Service) await(ctx context.Context, journal *fsm.AwaitJournal) error {
	log := s.config.Log
	if log.State().Archive().Mode != fsm.ArchiveEnabled || !log.Format().HasJournal() {
		return nil
	}
	return log.Do(ctx, journal)
}

// awaitPeers returns the error of a command. After a success it first gives the other
// nodes time to apply the command, and so to drop from memory what they may no longer issue.
func (s *Service) awaitPeers(ctx context.Context, err error) error {
	if err == nil {
		s.config.Log.Settle(ctx)
	}
	return err
}

// retryKey returns an idempotency key for a request that has none but must not be
// applied twice, and whether the cluster's format can keep it apart from callers' keys.
func (s *Service) retryKey() (key string, apart bool) {
	return rand.Text(), s.config.Log.Format() > fsm.FirstFormat
}

// valueOr returns what p points to, or the default if it is nil.
func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

// onlyIf returns a pointer to a field of a reply that applies, and otherwise nil.
func onlyIf[T any](applies bool, value T) *T {
	if !applies {
		return nil
	}
	return &value
}

// viewAll turns what the state says into the items of a reply. The result is never nil.
func viewAll[I, V any](infos []I, view func(I) V) []V {
	views := make([]V, len(infos))
	for i, info := range infos {
		views[i] = view(info)
	}
	return views
}
