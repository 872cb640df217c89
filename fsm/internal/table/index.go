package table

import (
	"bytes"
	"hash/maphash"
)

const (
	// An index is one shard until it has splitAt keys, and shardCount from then on.
	// Each shard grows by itself, so one step moves a thousandth of the keys.
	splitAt    = 8192
	shardCount = 1024
	minSlots   = 8

	addressMask = 1<<addressBits - 1
	tagBits     = 64 - addressBits
)

// The seed places keys in slots, which are never encoded.
var seed = maphash.MakeSeed()

// indexed is records that can be found by their keys.
type indexed struct {
	records
	shards []shard
	waste  map[int]int // by chunk, the bytes of its deleted records
}

// A shard is a hash table with linear probing. A slot is 0 if it is free. Otherwise it
// is a tag, the top bits of a key's hash, above the address of the key's record.
type shard struct {
	slots []uint64
	used  int
}

// fork hands the index on, so x is then good only for going through its records.
func (x *indexed) fork() indexed { return indexed{x.records.fork(), x.shards, x.waste} }

// locate returns the shard of a key, and the key's tag in its place in a slot.
func (x *indexed) locate(key []byte) (s *shard, tag uint64) {
	hash := maphash.Bytes(seed, key)
	return &x.shards[hash&uint64(len(x.shards)-1)], max(hash>>addressBits, 1) << addressBits
}

func (x *indexed) get(key []byte) (payload []byte, ok bool) {
	s, _, payload := x.find(key)
	return payload, s != nil
}

// find returns the shard and the slot of a key, and its payload. The shard is nil if the key is not there.
func (x *indexed) find(key []byte) (s *shard, slot int, payload []byte) {
	if x.shards == nil {
		return nil, 0, nil
	}
	s, tag := x.locate(key)
	for i := s.home(tag); s.slots[i] != 0; i = s.after(i) {
		if s.slots[i]&^addressMask == tag {
			if found, payload := x.at(address(s.slots[i] & addressMask)); bytes.Equal(found, key) {
				return s, i, payload
			}
		}
	}
	return nil, 0, nil
}

// add takes a key that is new.
func (x *indexed) add(key, payload []byte) address {
	if x.shards == nil {
		x.shards = []shard{{slots: make([]uint64, minSlots)}}
	} else if len(x.shards) == 1 && x.count >= splitAt {
		x.split()
	}
	s, tag := x.locate(key)
	at := x.records.add(key, payload)
	s.add(tag | uint64(at))
	return at
}

func (x *indexed) split() {
	slots := x.shards[0].slots
	x.shards = make([]shard, shardCount)
	for i := range x.shards {
		// Shards of one size would all grow at about the same time.
		x.shards[i].slots = make([]uint64, 2*minSlots+i%minSlots)
	}
	for _, slot := range slots {
		if slot != 0 {
			key, _ := x.at(address(slot & addressMask))
			s, _ := x.locate(key)
			s.add(slot)
		}
	}
}

func (x *indexed) dropOldest() {
	key, at := x.records.dropOldest()
	s, tag := x.locate(key)
	s.remove(tag | uint64(at))
	if x.count == 0 {
		*x = indexed{}
	}
}

// home returns where the search for a slot, or for its tag, starts.
func (s *shard) home(slot uint64) int {
	return int(slot >> addressBits * uint64(len(s.slots)) >> tagBits)
}

func (s *shard) after(i int) int {
	i++
	if i < len(s.slots) {
		return i
	}
	return 0
}

func (s *shard) add(slot uint64) {
	s.used++
	if s.used > len(s.slots)*4/5 {
		s.resize(len(s.slots) * 3 / 2)
	}
	s.place(slot)
}

func (s *shard) place(slot uint64) {
	i := s.home(slot)
	for s.slots[i] != 0 {
		i = s.after(i)
	}
	s.slots[i] = slot
}

func (s *shard) resize(size int) {
	old := s.slots
	s.slots = make([]uint64, size)
	for _, slot := range old {
		if slot != 0 {
			s.place(slot)
		}
	}
}

// remove frees a slot, and places anew those that follow it, as a search for them would stop at the gap.
func (s *shard) remove(slot uint64) {
	i := s.home(slot)
	for s.slots[i] != slot {
		i = s.after(i)
	}
	s.slots[i] = 0
	for i = s.after(i); s.slots[i] != 0; i = s.after(i) {
		slot, s.slots[i] = s.slots[i], 0
		s.place(slot)
	}
	s.used--
	if s.used < len(s.slots)/2 && len(s.slots) >= 2*minSlots {
		s.resize(len(s.slots) * 3 / 4)
	}
}
