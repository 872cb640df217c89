package pgfeed

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

//go:embed alter.sql
var alterSQL string

// A change waits for every open transaction that has drawn from the sequence, and new inserts queue
// behind it. So it waits only briefly at first. That never succeeds where transactions overlap, so
// each further try waits twice as long.
const (
	firstLockTimeout  = 20 * time.Millisecond
	calmLockTimeout   = 320 * time.Millisecond // the longest while there is no hurry
	urgentLockTimeout = 5 * time.Second

	// Below this share of its block, inserts that queue are better than inserts that will fail.
	urgentBelow = 0.05
	// A block that ends this soon is also worth queueing behind a long transaction, which may be one of many in a row.
	// Any earlier, a transaction that someone forgot would stop all inserts while the block could serve them for hours.
	lastChance = time.Minute

	// commandPatience is how long a command that someone waits for tries to get one lock.
	commandPatience = time.Minute
	// complainAfter is how long a feeder, which never gives up, tries before it says so.
	complainAfter = 10 * time.Second
)

// errChanged means that the sequence is no longer as it was read, as when another feeder was quicker.
var errChanged = errors.New("it was changed by someone else meanwhile; run this again")

// A change is what alter.sql makes of a sequence.
type change struct {
	restartFrom   *int64 // the new MINVALUE; nil to go on counting from where it is
	max           int64
	reachedAtMost int64 // the change is refused if the sequence is past this
	record        *record
	pressing      bool // the sequence is not safe until it is made
}

// inPlace returns a change that sets the cap and the record, and nothing else.
func inPlace(highest int64, r *record) change {
	return change{max: highest, reachedAtMost: highest, record: r}
}

// arguments are those of alter.sql.
type arguments struct {
	OID           uint32 `json:"oid"`
	Owner         string `json:"owner"`
	Min           int64  `json:"min"`
	Max           int64  `json:"max"`
	Increment     int64  `json:"increment"`
	Comment       string `json:"comment"`
	ReachedAtMost int64  `json:"reachedAtMost"`
	NewMin        *int64 `json:"newMin"`
	NewMax        int64  `json:"newMax"`
	NewComment    string `json:"newComment"`
}

// try sends a change once.
func (s *sequence) try(ctx context.Context, c change, lockTimeout time.Duration) error {
	encoded, err := json.Marshal(arguments{
		OID: s.OID, Owner: s.view.Owner, Min: s.Min, Max: s.Max, Increment: s.Increment, Comment: s.Comment,
		ReachedAtMost: c.reachedAtMost, NewMin: c.restartFrom, NewMax: c.max, NewComment: withRecord(s.Comment, c.record),
	})
	if err != nil {
		return err
	}
	sql := "SET LOCAL ticketd.change = " + literal(string(encoded)) + ";\n" + withOwner(alterSQL)
	_, err = s.view.db.run(ctx, s.view.db.workers, request{sql: sql, lockTimeout: lockTimeout})
	if errorCode(err) == codeChanged {
		return errChanged
	}
	return err
}

// after returns the sequence as a change in place has left it.
func (s *sequence) after(c change) *sequence {
	changed := *s
	changed.Max, changed.Cycle, changed.record, changed.Comment = c.max, false, c.record, withRecord(s.Comment, c.record)
	return &changed
}

// checkAlterable finds what would refuse every change, before a block is taken for one.
func (s *sequence) checkAlterable() error {
	switch {
	case !s.MayAlter:
		return s.errorf("the role %q may not alter it; grant it the role that owns the sequence, or leave that out with --only",
			s.view.db.config.User)
	case s.view.ReadOnly:
		return s.errorf("the database is read-only for the role %q", s.view.db.config.User)
	case s.Increment < 0:
		return s.errorf("it was made to count down; give it a positive INCREMENT")
	default:
		return nil
	}
}

// An obstacle is told why a change has not been made yet, and how long that has lasted.
// The change is given up if it returns an error.
type obstacle func(why error, waited time.Duration) error

// errLocked is the obstacle of transactions that are in the way.
var errLocked = errors.New("open transactions have drawn from it")

// giveUpInTime is the obstacle function of a command.
func giveUpInTime(why error, waited time.Duration) error {
	if errors.Is(why, errLocked) && waited < commandPatience {
		return nil
	}
	return why
}

// alter makes a change. It tries again only when it knows that the last try was not committed:
// a block that may have been used is never offered again.
func (s *sequence) alter(ctx context.Context, c change, blocked obstacle) error {
	began := time.Now()
	for lockTimeout := firstLockTimeout; ; {
		err := s.try(ctx, c, lockTimeout)
		code := errorCode(err)
		switch {
		case err == nil:
			return nil
		case code == codeLockTimeout || code == codeDeadlock:
			var longest time.Duration
			longest, err = s.awaitTurn(ctx, c, lockTimeout, func(why error) error { return blocked(why, time.Since(began)) })
			lockTimeout = min(2*lockTimeout, longest)
		case code != "" || errors.Is(err, errNotSent):
			err = blocked(err, time.Since(began))
			if err == nil {
				err = sleep(ctx, time.Second)
			}
		}
		if err != nil {
			return s.errorf("%w", err)
		}
	}
}

// traffic is what is going on at a sequence.
type traffic struct {
	Holders  map[string]int `json:"holders"` // the process of each transaction that has a lock in the way
	Position *int64         `json:"position"`
	NowMS    int64          `json:"now"`
}

// endsSoon reports whether the block ends within lastChance, at its average rate or at that since the sequence was read.
func (s *sequence) endsSoon(position, nowMS int64) bool {
	rate := s.rate()
	if s.located {
		rate = max(rate, (float64(position)-float64(s.position))*1000/float64(max(nowMS-s.view.NowMS, 1)))
	}
	return s.shareLeft(position) == 0 || float64(s.Max)-float64(position) <= rate*lastChance.Seconds()
}

// awaitTurn returns when the next try is worth its cost, with the longest that it should wait for the lock.
// While a transaction that outlasted the last try is still open, another would only hold up inserts.
func (s *sequence) awaitTurn(ctx context.Context, c change, pause time.Duration, blocked func(error) error) (time.Duration, error) {
	sql := fmt.Sprintf(`SELECT json_build_object(
			'position', pg_sequence_last_value(%[1]d),
			'now', (extract(epoch FROM clock_timestamp()) * 1000)::int8,
			'holders', json_object_agg(virtualtransaction, pid))
		FROM pg_locks WHERE relation = %[1]d AND granted AND mode <> 'AccessShareLock' AND pid IS DISTINCT FROM pg_backend_pid()
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, s.OID)
	var inTheWay map[string]int
	for ; ; pause = min(2*pause, time.Second/4) {
		now, err := query[traffic](ctx, s.view.db, s.view.db.workers, request{sql: sql, lockTimeout: readLockTimeout})
		if inTheWay == nil {
			inTheWay = now.Holders
		}
		maps.DeleteFunc(inTheWay, func(transaction string, _ int) bool {
			_, open := now.Holders[transaction]
			return !open
		})
		why := fmt.Errorf("%w, in the processes %v", errLocked, slices.Sorted(maps.Values(inTheWay)))
		if err := blocked(why); err != nil {
			return 0, err
		}
		urgent := err == nil && now.Position != nil && s.record != nil && s.shareLeft(*now.Position) < urgentBelow
		if len(inTheWay) > 0 || err != nil {
			if err := sleep(ctx, pause); err != nil {
				return 0, err
			}
		}
		switch {
		case urgent && s.endsSoon(*now.Position, now.NowMS), len(inTheWay) == 0 && (urgent || c.pressing):
			return urgentLockTimeout, nil
		case len(inTheWay) == 0:
			return calmLockTimeout, nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// seconds turns a number of seconds, which may be infinite, into at most limit.
func seconds(n float64, limit time.Duration) time.Duration {
	return time.Duration(math.Min(n, limit.Seconds()) * float64(time.Second))
}
