package fsm

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/ticketd/ticketd/internal/codec"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A runningHash covers every entry that the state has applied, and what came of it.
// It is a CRC because it runs for every entry, and is only meant to catch accidents.
type runningHash uint32

func (h runningHash) add(index uint64, entry []byte, results [][]byte) runningHash {
	sum := crc32.Update(uint32(h), castagnoli, binary.BigEndian.AppendUint64(nil, index))
	sum = crc32.Update(sum, castagnoli, entry)
	for _, result := range results {
		if IsHeld(result) {
			result = ReadHeld(result).Result()
		}
		if result[0] == resultRefused {
			result = result[:1] // two releases may word a refusal differently
		}
		sum = crc32.Update(sum, castagnoli, result)
	}
	return runningHash(sum)
}

func (h *runningHash) field(c *codec.Codec) {
	wide := uint64(*h)
	c.Uint(&wide)
	if c.Reading() {
		*h = runningHash(wide)
		c.Require(uint64(*h) == wide)
	}
}

// RunningHash returns the index of the last entry applied, and a hash of all the
// entries up to it and of their results. Sound replicas have the same hash at the same
// index. In the first format it is always 0.
func (s *State) RunningHash() (index uint64, hash uint32) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index, uint32(s.hash)
}
