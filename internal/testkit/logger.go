package testkit

import (
	"io"
	"log/slog"
	"sync"
	"testing"
)

// Logger returns a logger that writes to the test's output until the test ends.
// Workers of Raft and memberlist can log a last message after their node has
// stopped, and a write to the output of a finished test would panic.
func Logger(t testing.TB) *slog.Logger {
	w := &output{to: t.Output()}
	t.Cleanup(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.to = io.Discard
	})
	return slog.New(slog.NewTextHandler(w, nil))
}

type output struct {
	mu sync.Mutex
	to io.Writer
}

func (w *output) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
