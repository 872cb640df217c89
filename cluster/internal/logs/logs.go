// Package logs is a node's log, with Raft's and memberlist's messages in it.
package logs

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ticketd/ticketd/internal/clusterkey"
)

const (
	repeatAfter     = 30 * time.Second
	maxKindsOfError = 256
)

// Logs brings Raft's and memberlist's messages into slog. Both call routine
// events warnings and repeat an error many times a second, so only their errors
// show above the debug level, and each kind only now and then.
type Logs struct {
	*slog.Logger

	mu     sync.Mutex
	warned map[string]time.Time
}

// New returns the logs of one node.
func New(logger *slog.Logger) *Logs { return &Logs{Logger: logger} }

// Warn logs a message unless it did so a short while ago.
func (l *Logs) Warn(message string, args ...any) { l.WarnOfKind(message, message, args...) }

// WarnOfKind is Warn for messages that differ only in their details.
func (l *Logs) WarnOfKind(kind, message string, args ...any) {
	l.mu.Lock()
	due := time.Since(l.warned[kind]) >= repeatAfter
	if due {
		if l.warned == nil || len(l.warned) >= maxKindsOfError {
			l.warned = map[string]time.Time{}
		}
		l.warned[kind] = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.Logger.Warn(message, args...)
	}
}

// Raft returns a logger for Raft.
func (l *Logs) Raft() hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(l)
	return logger
}

// Accept takes a message of Raft's.
func (l *Logs) Accept(_ string, level hclog.Level, message string, args ...any) {
	texts := make([]any, len(args))
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		texts[i] = fmt.Sprint(arg)
	}
	// A connection that ends is reported as an undecodable command, and a peer
	// that needs the snapshot as a failure to get the log.
	routine := strings.HasPrefix(message, "failed to decode") || strings.HasPrefix(message, "failed to flush") ||
		message == "failed to get log"
	if level >= hclog.Error && !routine {
		l.Warn("raft: "+message, texts...)
	} else {
		l.Debug("raft: "+message, texts...)
	}
}

// Gossip returns a logger for memberlist.
func (l *Logs) Gossip() *log.Logger { return log.New(l, "", 0) }

// Write takes a line of memberlist's, such as "[ERR] memberlist: failed to receive: ...".
func (l *Logs) Write(line []byte) (int, error) {
	level, message, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	if isKeyMismatch(message) {
		l.KeyMismatch(message)
	} else if level == "[ERR]" || level == "[ERROR]" || strings.Contains(message, "another cluster") {
		l.WarnOfKind(message[:min(len(message), 32)], message)
	} else {
		l.Debug(message)
	}
	return len(line), nil
}

// KeyMismatch reports a peer that holds another cluster key, or none.
func (l *Logs) KeyMismatch(reason string) {
	l.Warn(clusterkey.ErrMismatch.Error()+", so a peer is kept out; give every node the same --cluster-key-file", "reason", reason)
}

// isKeyMismatch reads one of memberlist's messages, which come only as text.
func isKeyMismatch(message string) bool {
	return strings.Contains(message, "no installed keys could decrypt") ||
		strings.Contains(message, "encryption is not configured") ||
		strings.Contains(message, "remote state is not encrypted")
}
