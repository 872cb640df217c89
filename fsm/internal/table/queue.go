package table

import "github.com/ticketd/ticketd/internal/codec"

// A Queue maps the keys of requests to their parameters and replies, and forgets
// them in the order in which they came. The zero Queue is empty.
type Queue struct {
	entries indexed // a payload is the parameters and the reply, each after its length
}

// Len returns the number of keys.
func (q *Queue) Len() int { return q.entries.count }

// Fork returns the queue to go on with. From then on q is good only for Len and
// for being written by Fields, which may happen while the new queue changes.
func (q *Queue) Fork() Queue { return Queue{q.entries.fork()} }

// Get returns what was pushed with key. The caller must not change it.
func (q *Queue) Get(key []byte) (parameters, reply []byte, ok bool) {
	payload, ok := q.entries.get(key)
	if ok {
		parameters, reply, _ = cutRecord(payload)
	}
	return parameters, reply, ok
}

// Push adds a key that the queue does not hold.
func (q *Queue) Push(key, parameters, reply []byte) {
	q.entries.add(key, appendField(appendField(make([]byte, 0, 128), parameters), reply))
}

// DropOldest forgets a key, of which the queue must hold one.
func (q *Queue) DropOldest() { q.entries.dropOldest() }

// Fields writes the queue, or reads into an empty one. The encoding is the number
// of keys, then each key, its parameters and its reply, oldest first.
func (q *Queue) Fields(c *codec.Codec) {
	count := c.Len(q.Len())
	if c.Reading() {
		q.read(c, count)
		return
	}
	for key, payload := range q.entries.all() {
		c.View(&key)
		c.Fixed(payload)
		if c.Failed() {
			return
		}
	}
}

func (q *Queue) read(c *codec.Codec, count int) {
	var key, payload, view []byte
	for q.Len() < count && !c.Failed() {
		c.View(&view)
		key = append(key[:0], view...)
		c.View(&view)
		payload = appendField(payload[:0], view)
		c.View(&view)
		payload = appendField(payload, view)
		_, repeated := q.entries.get(key)
		c.Require(!repeated)
		q.entries.add(key, payload)
	}
}

// Oldest returns the key that DropOldest would forget. The caller must not change it.
func (q *Queue) Oldest() []byte {
	key, _ := cutField(q.entries.chunks[0][q.entries.oldest:])
	return key
}
