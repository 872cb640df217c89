package table

import (
	"math"

	"github.com/ticketd/ticketd/internal/codec"
)

// sinceGaps is the format from which rows can be dropped. The others keep their numbers,
// on every node, because the cursor of a page is such a number.
const sinceGaps = 3

// Fields writes the ledger, or reads into an empty one. The encoding is the number
// of rows, then each row. The first row of a partition also has its name.
func (l *Ledger) Fields(c *codec.Codec) {
	count := c.Len(l.Len())
	if c.Reading() {
		l.read(c, count)
	} else {
		l.write(c)
	}
	if c.Format() >= sinceGaps {
		endField(c, &l.links.end)
		endField(c, &l.partitions.end)
	}
}

func endField(c *codec.Codec, end *uint32) {
	value := uint64(*end)
	c.Uint(&value)
	c.Require(uint64(*end) <= value && value <= math.MaxUint32)
	if c.Reading() {
		*end = uint32(value)
	}
}

// placeFields codes how many rows were dropped just before a row, and the number of its partition.
func placeFields(c *codec.Codec, gap, partition *uint64) {
	if c.Format() >= sinceGaps {
		c.Uint(gap)
	}
	c.Uint(partition)
}

func rowFields(c *codec.Codec, r *Row, key *[]byte) {
	c.Uint(&r.First)
	c.Uint(&r.End)
	c.Int(&r.TimeMS)
	c.Byte(&r.Kind)
	c.Uint(&r.Asked)
	c.View(key)
}

func (l *Ledger) write(c *codec.Codec) {
	var next uint32
	for row := range l.links.numbers(0) {
		r, key, number := l.decode(row)
		gap, partition := uint64(row-next), uint64(number)
		placeFields(c, &gap, &partition)
		if chain := l.partitions.get(number); chain.first == row {
			name, _ := l.names.at(chain.name)
			c.View(&name)
		}
		rowFields(c, &r, &key)
		if c.Failed() {
			return
		}
		next = row + 1
	}
}

func (l *Ledger) read(c *codec.Codec, count int) {
	for l.Len() < count && !c.Failed() {
		var gap, partition uint64
		placeFields(c, &gap, &partition)
		c.Require(gap < uint64(math.MaxUint32-l.links.end) && partition < math.MaxUint32)
		number := uint32(partition)
		if !c.Failed() && !l.partitions.has(number) {
			var name []byte
			c.View(&name)
			_, repeated := l.names.get(name)
			c.Require(!repeated)
			l.addPartition(number, name)
		}
		var r Row
		var key []byte
		rowFields(c, &r, &key)
		c.Require(r.First <= r.End)
		if !c.Failed() {
			r.Key = string(key)
			l.add(l.links.end+uint32(gap), number, r)
		}
	}
}
