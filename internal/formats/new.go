// Package formats makes and decodes the IDs that need no cluster: UUIDs, ULIDs,
// TypeIDs and ObjectIDs. It also decodes snowflakes, given their layout.
package formats

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/ticketd/ticketd/internal/clock"
)

// A Maker returns one new ID. It is safe for concurrent use.
type Maker func() (string, error)

// Many returns count new IDs.
func (m Maker) Many(count int) (ids []string, err error) {
	ids = make([]string, count)
	for i := range ids {
		ids[i], err = m()
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

var makers = map[string]Maker{
	"uuid4":    uuidMaker(uuid.NewRandom),
	"uuid7":    uuidMaker(uuid.NewV7), // the library keeps these rising
	"ulid":     newULIDs(clock.Now).next,
	typeIDName: typeIDs(""),
	"objectid": objectIDs(),
}

// Names returns the formats that Lookup knows, sorted.
func Names() []string { return slices.Sorted(maps.Keys(makers)) }

// Lookup returns the maker of a format, named in any case, with or without the
// v of "UUIDv7". Within a process, uuid7, ulid and typeid rise strictly.
func Lookup(format string) (Maker, error) {
	maker, ok := makers[strings.Replace(strings.ToLower(format), "uuidv", "uuid", 1)]
	if !ok {
		return nil, fmt.Errorf("there is no format %.40q; choose one of %s", format, strings.Join(Names(), ", "))
	}
	return maker, nil
}

func uuidMaker(newUUID func() (uuid.UUID, error)) Maker {
	return func() (string, error) {
		id, err := newUUID()
		return id.String(), err
	}
}

// ulids keeps ULIDs rising when the clock steps back; the library does so only
// within one millisecond.
type ulids struct {
	now func() time.Time

	mu      sync.Mutex
	lastMS  uint64
	entropy *ulid.MonotonicEntropy
}

func newULIDs(now func() time.Time) *ulids {
	return &ulids{now: now, entropy: ulid.Monotonic(rand.Reader, 0)}
}

func (u *ulids) next() (string, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastMS = max(u.lastMS, uint64(max(u.now().UnixMilli(), 0)))
	id, err := ulid.New(u.lastMS, u.entropy)
	if errors.Is(err, ulid.ErrMonotonicOverflow) {
		u.lastMS++
		id, err = ulid.New(u.lastMS, u.entropy)
	}
	return id.String(), err
}
