package service

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// maxBackups bounds the backups under way, each of which keeps a view of the state alive.
	maxBackups = 2
	// readyTimeout is short because whoever asks will ask again.
	readyTimeout = 900 * time.Millisecond
)

// Ready returns an error unless this node can get a block granted. It needs no token.
// Probes that overlap share one check, so they need no slot however many they are.
func (s *Service) Ready(ctx context.Context) error {
	_, err, _ := s.probing.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		defer cancel()
		return nil, cmp.Or(s.config.Log.Serving(), s.config.Log.Ready(ctx))
	})
	return err
}

// Backup gives send a backup of all that was committed before the call.
func (saver Saver) Backup(ctx context.Context, send func(backup io.Reader, size int64)) error {
	defer saver.s.backups.Add(-1)
	if saver.s.backups.Add(1) > maxBackups {
		return problem.New(problem.Overloaded, "this node is sending its limit of %d backups; try again shortly, or at another node", maxBackups)
	}
	if _, err := saver.s.currentState(ctx); err != nil {
		return err
	}
	backup, size, err := saver.s.config.Log.Backup(ctx)
	if err != nil {
		return err
	}
	if closer, ok := backup.(io.Closer); ok {
		defer closer.Close()
	}
	send(backup, size)
	return nil
}
