package access

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

// Anyone who reaches a port can be refused, so the log takes at most maxRefusalLines
// of those in each refusalWindow. The next line says how many were left out.
const (
	maxRefusalLines = 1000
	refusalWindow   = 10 * time.Second
)

// An Act is a change, a use of a secret or a refused token, as the audit log shows it.
type Act struct {
	Action string // such as "sequence.advance"
	Target string
	Detail string // what was asked for, if anything
	Remote string // the address that the request came from
}

// Audit logs what the caller has asked for, and the outcome.
func (c Caller) Audit(act Act, outcome error) {
	result := "ok"
	if outcome != nil {
		result = string(problem.From(outcome).Code)
	}
	line := []slog.Attr{
		slog.String("actor", cmp.Or(c.token.Name, "(unknown)")), slog.String("action", act.Action),
		slog.String("target", act.Target), slog.String("result", result), slog.String("remote", act.Remote),
	}
	if act.Detail != "" {
		line = append(line, slog.String("detail", act.Detail))
	}
	if IsDenial(outcome) || outcome != nil && c.token.Role == "" { // as when a token could not be checked
		leftOut, due := c.gate.denials.count()
		if !due {
			return
		}
		if leftOut > 0 {
			line = append(line, slog.Int("refusals_left_out", leftOut))
		}
	}
	c.gate.config.Logger.LogAttrs(context.Background(), slog.LevelInfo, "audit", line...)
}

// IsDenial reports whether an error says that the caller's token will not do.
func IsDenial(err error) bool {
	return problem.Is(err, problem.Unauthorized) || problem.Is(err, problem.Forbidden)
}

// denials counts the refusals in the present window.
type denials struct {
	mu     sync.Mutex
	began  time.Time
	number int
}

// count reports whether one more is to be logged, and if it opens a window, how many the last one left out.
func (d *denials) count() (leftOut int, due bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.began) >= refusalWindow {
		leftOut, d.began, d.number = max(d.number-maxRefusalLines, 0), time.Now(), 0
	}
	d.number++
	return leftOut, d.number <= maxRefusalLines
}
