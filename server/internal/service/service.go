// Package service is all that a client can ask of a node, whatever protocol it
// speaks: one method for each operation, with its defaults and its access check.
// Start at [Service.Authenticate].
//
// Single IDs, codes and snowflakes come from the node's memory. That is filled only
// from the replies to this process's own requests. Filling it from the log would
// hand everything out again at the next restart, which replays the log. It is never
// saved and never given back: a crash burns it.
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
	"github.com/ticketd/ticketd/server/internal/service/internal/auth"
)

const (
	// MaxCount is the most IDs, codes or public IDs in one request.
	MaxCount = 10_000
	// MaxWords is the most reserved or blocked words of one code space.
	MaxWords = 2000
	// patience is how long a request waits for memory to be refilled.
	patience = 4800 * time.Millisecond
)

// Log is the replicated state and the way to change it. See cluster.Node.
type Log interface {
	Do(context.Context, fsm.Command) error
	CatchUp(context.Context) error
	Settle(context.Context)
	Serving() error
	Ready(context.Context) error
	Backup(context.Context) (backup io.Reader, size int64, err error)
	State() *fsm.State
	Format() fsm.Format
	Limits() fsm.Limits
}

// Config is what a Service works with.
type Config struct {
	Log Log
	Now func() time.Time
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
	config    Config
	guard     *auth.Guard
	stopGuard func()
	accounts  accounts
	denials   denials
	supplies  [resourceCount]supply
	probing   singleflight.Group

	ids        idMemory
	snowflakes snowflakeMemory
	stocks     sync.Map // of codes, by name: one for each space in use or being asked about
	ciphers    sync.Map // of public IDs, by generator: at most one for each

	listing          chan struct{} // holds an element during a list of partitions, which keeps a processor busy
	imports, backups atomic.Int64  // under way
	digests          digests
}

// Counts say what this node has done with IDs and codes.
type Counts struct {
	Sequences, CodeSpaces, Snowflakes Flow
	ClockRefusals                     atomic.Uint64
}

// A Flow counts what was handed to clients, and what was dropped from memory unused.
type Flow struct {
	Issued, Burned atomic.Uint64
}

// New returns a service whose memory is empty. The caller must close it.
func New(config Config) *Service {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Service{config: config, stopGuard: func() {}, supplies: newSupplies(), listing: make(chan struct{}, 1)}
	s.accounts.byHash = map[fsm.TokenHash]*account{}
	s.ids = idMemory{log: config.Log, flow: &s.Sequences}
	s.snowflakes = snowflakeMemory{Service: s, flakes: map[string]*flake{}}
	if len(config.AdminTokens) > 0 {
		s.guard = auth.NewGuard(config.Log, config.AdminTokens)
		ctx, cancel := context.WithCancel(context.Background())
		var watching sync.WaitGroup
		watching.Go(func() { s.guard.Watch(ctx) })
		s.stopGuard = func() { cancel(); watching.Wait() }
	}
	return s
}

// Close releases this node's leases.
func (s *Service) Close() {
	s.snowflakes.close()
	s.stopGuard()
}

// do runs a command at the leader, unless it is malformed.
func (s *Service) do(ctx context.Context, cmd fsm.Command) error {
	if err := fsm.Validate(cmd); err != nil {
		return err
	}
	if err := s.awaitSoundState(ctx); err != nil {
		return err
	}
	if err := s.checkSpelling(ctx, cmd); err != nil {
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
func valueOr[T bool | int64 | uint64](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
