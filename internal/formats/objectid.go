package formats

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/internal/clock"
)

// An ObjectID is 4 bytes of Unix seconds, 5 that are drawn once for each process, and 3 of
// a counter that starts at random and wraps around. All are big-endian.
const objectIDBytes = 12

func objectIDs() Maker {
	var first [objectIDBytes]byte
	rand.Read(first[:]) // it never fails
	var counter atomic.Uint32
	counter.Store(uint32(bigEndian(first[9:])))
	return func() (string, error) {
		id, count := first, counter.Add(1)
		binary.BigEndian.PutUint32(id[:4], uint32(clock.Now().Unix()))
		id[9], id[10], id[11] = byte(count>>16), byte(count>>8), byte(count)
		return hex.EncodeToString(id[:]), nil
	}
}

func decodeObjectID(id []byte) Decoded {
	fields := map[string]int64{"random": bigEndian(id[4:9]), "counter": bigEndian(id[9:])}
	return Decoded{ID: hex.EncodeToString(id), Format: "objectid", Fields: fields}.at(time.Unix(bigEndian(id[:4]), 0))
}
