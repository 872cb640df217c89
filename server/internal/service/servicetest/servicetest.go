// Package servicetest stands in for the cluster under a service, with a real state and no Raft.
package servicetest

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// A Log is a service.Log that applies each command at once.
type Log struct {
	// Around, if set, takes each command in place of Apply.
	Around func(context.Context, fsm.Command) error

	mu     sync.Mutex
	state  *fsm.State
	leader *fsm.Leader
}

// NewLog returns a log that has applied the commands.
func NewLog(cmds ...fsm.Command) *Log {
	l := &Log{state: fsm.New()}
	l.state.Upgrade()
	l.leader = l.state.Lead(fsm.Holder{Term: 1})
	for _, cmd := range cmds {
		if err := l.Apply(cmd); err != nil {
			panic(err) // the test's own set-up is wrong
		}
	}
	return l
}

// Serve returns a service on the log, which is closed when the test ends.
func (l *Log) Serve(t testing.TB, config service.Config) *service.Service {
	config.Log = l
	if config.Now == nil {
		config.Now = time.Now
	}
	s := service.New(config)
	t.Cleanup(s.Close)
	return s
}

// Apply runs a command as a leader would.
func (l *Log) Apply(cmd fsm.Command) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	request, err := l.Format().Encode(cmd)
	if err != nil {
		return err
	}
	nowMS := time.Now().UnixMilli()
	if result, ok := l.leader.Serve(fsm.Parse(request), nowMS); ok {
		return readResult(cmd, result)
	}
	entry, applied := l.leader.Propose(fsm.Header{NowMS: nowMS, SkewKnown: true, Limits: fsm.DefaultLimits()}, fsm.ParseAll(request))
	results, err := l.state.Apply(l.state.Index()+1, entry)
	if err != nil {
		return err
	}
	return readResult(cmd, applied(results)[0])
}

// readResult acts as if the archive stored each entry at once.
func readResult(cmd fsm.Command, result []byte) error {
	if fsm.IsHeld(result) {
		result = fsm.ReadHeld(result).Result()
	}
	return fsm.ReadResult(cmd, result)
}

func (l *Log) Do(ctx context.Context, cmd fsm.Command) error {
	if l.Around != nil {
		return l.Around(ctx, cmd)
	}
	return l.Apply(cmd)
}

func (l *Log) State() *fsm.State           { return l.state }
func (l *Log) Format() fsm.Format          { return l.state.Format() }
func (*Log) Limits() fsm.Limits            { return fsm.DefaultLimits() }
func (*Log) CatchUp(context.Context) error { return nil }
func (*Log) Settle(context.Context)        {}
func (*Log) Follows() (uint64, bool)       { return 0, false }
func (*Log) Serving() error                { return nil }
func (*Log) Ready(context.Context) error   { return nil }

func (*Log) Backup(context.Context) (io.Reader, int64, error) { return nil, 0, errors.ErrUnsupported }
