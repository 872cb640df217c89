// Package boltcheck checks the structure of a Bolt file without opening it in Bolt.
//
// Bolt maps its file and trusts it. Given a damaged one it may fault in a
// goroutine of its own, follow a cycle of pages for ever, or quietly go back to
// the transaction before the last. Its own Check does the same.
package boltcheck

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"

	"github.com/ticketd/ticketd/internal/disk"
)

// Version 2 of Bolt's file format, which is in the machine's byte order.
const (
	magic   = 0xED0CDAED
	version = 2

	headerSize  = 16 // of a page: id, flags, count, overflow
	elementSize = 16
	metaSize    = 64
	bucketSize  = 16 // a bucket's value: its root page and a sequence number

	branchPage  = 1
	leafPage    = 2
	bucketEntry = 1

	maxDepth = 64
)

var order = binary.NativeEndian

// ErrVersion means that the file is whole, but in another version of Bolt's format.
var ErrVersion = errors.New("another version of Bolt's format")

type meta struct {
	pageSize, root, pages, transaction uint64
}

// LastCommit reads only the head of a file.
func LastCommit(path string) (disk.Commit, error) { return inspect(path, false) }

// Check fails unless Bolt can safely read and write the file. It cannot tell
// whether keys and values are the ones that were stored.
func Check(path string) (disk.Commit, error) { return inspect(path, true) }

func inspect(path string, whole bool) (disk.Commit, error) {
	file, err := os.Open(path)
	if err != nil {
		return disk.Commit{}, err
	}
	defer file.Close()
	older, err := readMeta(file, 0)
	if err != nil {
		return disk.Commit{}, err
	}
	newer, err := readMeta(file, older.pageSize)
	if err != nil {
		return disk.Commit{}, err
	}
	if newer.transaction < older.transaction {
		older, newer = newer, older
	}
	commit := disk.Commit{Number: newer.transaction, Empty: newer.root == older.root}
	if !whole {
		return commit, nil
	}
	info, err := file.Stat()
	if err != nil {
		return commit, err
	}
	if size := uint64(info.Size()); size/newer.pageSize < newer.pages {
		return commit, fmt.Errorf("it is cut short, at %d of %d bytes", size, newer.pages*newer.pageSize)
	}
	w := walk{file: file, meta: newer, seen: make([]bool, newer.pages)}
	return commit, w.tree(newer.root, nil, nil, 0)
}

// readMeta makes no allowance for a write that a power cut has torn, as Bolt
// does: these bytes lie in one sector, and the same sight could be the loss of
// a write that was acknowledged.
func readMeta(file *os.File, offset uint64) (meta, error) {
	b := make([]byte, metaSize)
	if _, err := file.ReadAt(b, int64(offset)+headerSize); errors.Is(err, io.EOF) {
		return meta{}, errors.New("it is cut short")
	} else if err != nil {
		return meta{}, err
	}
	sum := fnv.New64a()
	sum.Write(b[:56])
	m := meta{pageSize: uint64(order.Uint32(b[8:])), root: order.Uint64(b[16:]), pages: order.Uint64(b[40:]), transaction: order.Uint64(b[48:])}
	switch {
	case order.Uint32(b) != magic || order.Uint64(b[56:]) != sum.Sum64() || m.pageSize < headerSize+metaSize:
		return m, fmt.Errorf("the header at byte %d is unreadable", offset)
	case order.Uint32(b[4:]) != version:
		return m, ErrVersion
	}
	return m, nil
}

type walk struct {
	meta
	file *os.File
	seen []bool
}

// tree checks a page and all below it. Its keys must start with first and stay
// below limit, where these are given.
func (w *walk) tree(id uint64, first, limit []byte, depth int) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	return w.elements(id, page, first, limit, depth)
}

// read returns a page with its overflow, unless a part of it has been seen before.
func (w *walk) read(id uint64) ([]byte, error) {
	if id < 2 || id >= w.pages {
		return nil, fmt.Errorf("it refers to page %d of %d", id, w.pages)
	}
	header := make([]byte, headerSize)
	if _, err := w.file.ReadAt(header, int64(id*w.pageSize)); err != nil {
		return nil, err
	}
	count := uint64(order.Uint32(header[12:])) + 1
	if order.Uint64(header) != id || count > w.pages-id {
		return nil, malformed(id)
	}
	for part := id; part < id+count; part++ {
		if w.seen[part] {
			return nil, fmt.Errorf("page %d is used twice", part)
		}
		w.seen[part] = true
	}
	page := make([]byte, count*w.pageSize)
	_, err := w.file.ReadAt(page, int64(id*w.pageSize))
	return page, err
}

func (w *walk) elements(id uint64, page, first, limit []byte, depth int) error {
	elements, ok := parse(page)
	if !ok || depth > maxDepth || first != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, first)) {
		return malformed(id)
	}
	for i, e := range elements {
		next := limit
		if i+1 < len(elements) {
			next = elements[i+1].key
		}
		var err error
		switch {
		case next != nil && bytes.Compare(e.key, next) >= 0:
			err = malformed(id)
		case e.branch:
			err = w.tree(e.child, e.key, next, depth+1)
		case e.bucket && e.child != 0:
			err = w.tree(e.child, nil, nil, depth+1)
		case e.bucket: // a small one has its page inside its value
			err = w.elements(id, e.value[bucketSize:], nil, nil, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type element struct {
	key, value     []byte
	branch, bucket bool
	child          uint64
}

// parse splits a page. Bolt packs keys and values, in order, right behind the elements.
func parse(page []byte) (elements []element, ok bool) {
	if len(page) < headerSize {
		return nil, false
	}
	flags, count := order.Uint16(page[8:]), uint64(order.Uint16(page[10:]))
	next := headerSize + count*elementSize
	if next > uint64(len(page)) || flags != leafPage && (flags != branchPage || count == 0) {
		return nil, false
	}
	for at := uint64(headerSize); uint64(len(elements)) < count; at += elementSize {
		field := func(i uint64) uint64 { return uint64(order.Uint32(page[at+4*i:])) }
		e := element{branch: flags == branchPage}
		var position, keySize, valueSize uint64
		if e.branch {
			position, keySize, e.child = field(0), field(1), order.Uint64(page[at+8:])
		} else {
			e.bucket, position, keySize, valueSize = field(0)&bucketEntry != 0, field(1), field(2), field(3)
		}
		end := next + keySize + valueSize
		if at+position != next || keySize == 0 || end > uint64(len(page)) || e.bucket && valueSize < bucketSize {
			return nil, false
		}
		e.key, e.value, next = page[next:next+keySize], page[next+keySize:end], end
		if e.bucket {
			e.child = order.Uint64(e.value)
		}
		elements = append(elements, e)
	}
	return elements, true
}

func malformed(id uint64) error { return fmt.Errorf("page %d is malformed", id) }
