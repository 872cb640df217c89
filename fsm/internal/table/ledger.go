package table

import (
	"encoding/binary"

	"github.com/google/btree"
)

// A Row says what became of the positions of a partition from First up to End.
type Row struct {
	Partition  string
	First, End uint64
	TimeMS     int64
	Kind       byte   // the caller's to define
	Key        string // may be empty; otherwise no other row of the partition has it
	Asked      uint64 // what the request with Key asked for
}

// A Ledger is a list of rows. They are numbered from 0 in the order
// in which they came, and can be found by partition, position or key with no pass
// over the rest. The zero Ledger is empty.
type Ledger struct {
	// A row's record is under its key, if it is the first row with that key, and
	// otherwise under its key and its partition; see recordKey. Its payload is what
	// never changes. Only rows with a key are in the index.
	rows  indexed
	links column[uint32, link]

	names      indexed // of partitions; a payload is the partition's number
	partitions column[uint32, chain]

	// Fields does not read these two, so a fork takes them over.
	signposts *btree.BTreeG[signpost]
	reuses    *btree.BTreeG[reuse]
}

// A link is the part of a row that is found by its number.
type link struct {
	record    address
	end       uint64
	partition uint32
	next      uint32 // the partition's next row, or 0 if this is its last
}

// A chain is the rows of one partition.
type chain struct {
	name               address
	first, last, count uint32
}

// A signpost is where a search for a position can enter a chain. One row in
// signpostEvery has one, which bounds the walk from there.
type signpost struct {
	first          uint64
	partition, row uint32
}

// A reuse is a row whose key an earlier row, of another partition, had first.
type reuse struct{ earliest, row uint32 }

const (
	signpostEvery = 16
	treeDegree    = 32
)

// Len returns the number of rows.
func (l *Ledger) Len() int { return l.links.count }

// Fork returns the ledger to go on with. From then on l is good only for Len and
// for being written by Fields, which may happen while the new ledger changes.
func (l *Ledger) Fork() Ledger {
	return Ledger{l.rows.fork(), l.links.fork(), l.names.fork(), l.partitions.fork(), l.signposts, l.reuses}
}

// Add appends a row, which must not start below the end of its partition's last one.
func (l *Ledger) Add(r Row) {
	partition, known := l.partitionNumber(r.Partition)
	if !known {
		partition = l.partitions.end
		l.addPartition(partition, []byte(r.Partition))
	}
	l.add(l.links.end, partition, r)
}

// Extend raises the End of a row that is the last of its partition.
func (l *Ledger) Extend(row int, end uint64) { l.links.change(uint32(row)).end = end }

func (l *Ledger) addPartition(number uint32, name []byte) {
	if l.signposts == nil {
		l.signposts = btree.NewG(treeDegree, func(a, b signpost) bool {
			return a.partition < b.partition || a.partition == b.partition && a.first < b.first
		})
		l.reuses = btree.NewG(treeDegree, func(a, b reuse) bool {
			return a.earliest < b.earliest || a.earliest == b.earliest && a.row < b.row
		})
	}
	l.partitions.put(number, chain{name: l.names.add(name, binary.AppendUvarint(nil, uint64(number)))})
}

func (l *Ledger) add(row, partition uint32, r Row) {
	l.links.put(row, link{record: l.addRecord(partition, row, r), end: r.End, partition: partition})
	c := l.partitions.change(partition)
	if c.count == 0 {
		c.first = row
	} else {
		l.links.change(c.last).next = row
	}
	c.last, c.count = row, c.count+1
	if c.count%signpostEvery == 0 {
		l.signposts.ReplaceOrInsert(signpost{r.First, partition, row})
	}
}

func (l *Ledger) addRecord(partition, row uint32, r Row) address {
	payload := make([]byte, 0, 5*binary.MaxVarintLen64)
	for _, number := range [...]uint64{uint64(row), r.First, uint64(r.TimeMS), uint64(r.Kind), r.Asked} {
		payload = binary.AppendUvarint(payload, number)
	}
	key := recordKey(make([]byte, 0, 160), r.Key, 0)
	if r.Key == "" {
		return l.rows.records.add(key, payload)
	}
	if earliest, used := numberUnder(&l.rows, key); used {
		key = recordKey(key[:0], r.Key, partition+1)
		l.reuses.ReplaceOrInsert(reuse{earliest, row})
	}
	return l.rows.add(key, payload)
}

// recordKey puts a scope before a key: 0 for the first row with the key, and for
// the others one more than their partition's number.
func recordKey(buf []byte, key string, scope uint32) []byte {
	return append(binary.AppendUvarint(buf, uint64(scope)), key...)
}

// numberUnder returns the number with which a key's payload starts.
func numberUnder(x *indexed, key []byte) (uint32, bool) {
	payload, ok := x.get(key)
	number, _ := binary.Uvarint(payload)
	return uint32(number), ok
}

func (l *Ledger) partitionNumber(name string) (uint32, bool) {
	return numberUnder(&l.names, []byte(name))
}

// Row returns the row with a number.
func (l *Ledger) Row(row int) Row {
	r, key, partition := l.decode(uint32(row))
	r.Key, r.Partition = string(key), l.Partition(int(partition))
	return r
}

// decode returns a row without its strings, which would have to be allocated.
func (l *Ledger) decode(row uint32) (r Row, key []byte, partition uint32) {
	link := l.links.get(row)
	key, payload := l.rows.at(link.record)
	var numbers [5]uint64
	for i := range numbers {
		number, size := binary.Uvarint(payload)
		numbers[i], payload = number, payload[size:]
	}
	_, scopeSize := binary.Uvarint(key)
	return Row{First: numbers[1], End: link.end, TimeMS: int64(numbers[2]), Kind: byte(numbers[3]), Asked: numbers[4]}, key[scopeSize:], link.partition
}
