package service

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/usertext"
)

// The types of parameters that are more than a number or a text. The error of
// an UnmarshalText is read after the parameter's name.

// A Count is how many IDs or codes are asked for: from 1, the default, to MaxCount.
type Count int64

// MaxCount is the most IDs or codes in one request.
const MaxCount = 10_000

// A Cursor names a page of a list. It may be empty, since loops often start so.
type Cursor string

func (c *Cursor) UnmarshalText(text []byte) error {
	*c = Cursor(text)
	return nil
}

// A Headroom is a number from 1, or "auto" for the default.
type Headroom struct {
	Size int64
	Auto bool
}

func (h *Headroom) UnmarshalText(text []byte) error {
	size, err := strconv.ParseInt(string(text), 10, 64)
	*h = Headroom{Size: size, Auto: string(text) == "auto"}
	if !h.Auto && (err != nil || size < 1) {
		return fmt.Errorf("must be a whole number from 1 to %d, or auto, not %.60q", int64(math.MaxInt64), text)
	}
	return nil
}

// A Share is a part of a whole, from a millionth to 1.
type Share float64

func (s *Share) UnmarshalText(text []byte) error {
	share, err := strconv.ParseFloat(string(text), 64)
	inRange := share >= 1.0/fsm.GrowAtScale && share <= 1
	if err != nil || !inRange {
		return fmt.Errorf("must be a share from 0.000001 to 1, such as 0.5 for a half, not %.60q", text)
	}
	*s = Share(share)
	return nil
}

// An Epoch is a time as snowflake.ParseLayout takes it. In JSON it may be a number too.
type Epoch string

func (e *Epoch) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("must not be empty")
	}
	*e = Epoch(text)
	return nil
}

// A TTL is the length of a lease, such as "60s".
type TTL time.Duration

func (t *TTL) UnmarshalText(text []byte) error {
	ttl, err := time.ParseDuration(string(text))
	if err != nil || ttl < time.Second || ttl > time.Hour {
		return fmt.Errorf("must be a duration from 1s to 1h, with its unit, not %.60q", text)
	}
	*t = TTL(ttl)
	return nil
}

// Workers is a range such as "32-1023". A lone 8 is refused, since it could mean worker 8 or eight workers.
type Workers fsm.WorkerRange

func (w *Workers) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 62)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 62)
	if firstErr != nil || lastErr != nil || last < first {
		return fmt.Errorf(`must be a range from the first to the last, such as "32-1023" or "5-5", not %.60q`, text)
	}
	*w = Workers{First: int64(first), Count: int64(last-first) + 1}
	return nil
}

// An Expiry is a date, a time or "never", which is the zero time.
type Expiry struct {
	Given bool
	At    time.Time
}

func (e *Expiry) UnmarshalText(text []byte) (err error) {
	e.Given = true
	e.At, err = usertext.Expiry(string(text))
	return err
}

// Fields are values for the fields of a snowflake's layout, by name.
type Fields map[string]int64

// LastIDs are the last IDs that partitions have used, by partition.
type LastIDs map[string]int64
