package store

import (
	"sync"

	"github.com/hashicorp/raft"
)

// cacheBytes holds several messages' worth of entries, so that a follower that keeps up costs no read of the disk.
const cacheBytes = 8 << 20

// A Cache is a log with its newest entries in memory. Unlike Raft's own, it is bounded in bytes.
type Cache struct {
	raft.LogStore

	mu     sync.RWMutex
	newest []*raft.Log // with consecutive indexes
	bytes  int64
}

// NewCache returns a cache through which every change to the log must go.
func NewCache(log raft.LogStore) *Cache { return &Cache{LogStore: log} }

// GetLog is a part of raft.LogStore.
func (c *Cache) GetLog(index uint64, entry *raft.Log) error {
	if cached := c.find(index); cached != nil {
		*entry = *cached
		return nil
	}
	return c.LogStore.GetLog(index, entry)
}

func (c *Cache) find(index uint64) *raft.Log {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.newest) == 0 || index < c.newest[0].Index || index > c.newest[len(c.newest)-1].Index {
		return nil
	}
	return c.newest[index-c.newest[0].Index]
}

// StoreLog is a part of raft.LogStore.
func (c *Cache) StoreLog(entry *raft.Log) error { return c.StoreLogs([]*raft.Log{entry}) }

// StoreLogs is a part of raft.LogStore.
func (c *Cache) StoreLogs(entries []*raft.Log) error {
	if err := c.LogStore.StoreLogs(entries); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range entries {
		if len(c.newest) > 0 && entry.Index != c.newest[len(c.newest)-1].Index+1 {
			c.newest, c.bytes = nil, 0
		}
		// The leader's entry is a part of a future, which also holds the replies.
		c.newest, c.bytes = append(c.newest, new(*entry)), c.bytes+SizeOf(entry)
	}
	for c.bytes > cacheBytes {
		c.dropOldest()
	}
	return nil
}

// DeleteRange is a part of raft.LogStore. Raft deletes only a head or a tail.
func (c *Cache) DeleteRange(from, to uint64) error {
	c.mu.Lock()
	for len(c.newest) > 0 && c.newest[0].Index <= to {
		c.dropOldest()
	}
	c.mu.Unlock()
	return c.LogStore.DeleteRange(from, to)
}

func (c *Cache) dropOldest() {
	c.bytes -= SizeOf(c.newest[0])
	c.newest[0] = nil
	c.newest = c.newest[1:]
}
