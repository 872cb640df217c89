package fsm

import (
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// MaxKeepKeys is the most idempotency keys that a generator can be told to keep.
const MaxKeepKeys = 100_000_000

const (
	defaultKeepKeys = 100_000
	maxKeyLength    = 128
	// keptRetryKeys is how many keys the cluster keeps of those that nodes make up
	// for their own retries. A node gives up after five seconds, and the log takes
	// about this many keyed requests in that time.
	keptRetryKeys = 200_000
)

// keyTable holds a generator's newest idempotency keys and their replies.
type keyTable struct {
	keep    int64
	order   []string // scopes, oldest first
	byScope map[string]keyRecord
}

type keyRecord struct {
	parameters string // to tell a retry from another request with the same key
	reply      string
}

func (k *keyTable) fields(c *codec.Codec) {
	c.Int(&k.keep)
	codec.Slice(c, &k.order, func(c *codec.Codec, scope *string) {
		c.String(scope)
		record := k.byScope[*scope]
		c.String(&record.parameters)
		c.String(&record.reply)
		if c.Reading() {
			k.put(*scope, record)
		}
	})
	c.Require(len(k.order) == len(k.byScope))
}

func (k *keyTable) put(scope string, record keyRecord) {
	if k.byScope == nil {
		k.byScope = map[string]keyRecord{}
	}
	k.byScope[scope] = record
}

func (k *keyTable) dropOldest() {
	delete(k.byScope, k.order[0])
	k.order[0], k.order = "", k.order[1:]
}

func checkKey(key string) error {
	if len(key) > maxKeyLength {
		return problem.New(problem.Invalid, "an Idempotency-Key has 1 to %d bytes, not %d", maxKeyLength, len(key))
	}
	return nil
}

// checkKeepKeys accepts 0, which stands for "left out".
func checkKeepKeys(keep int64) error {
	if keep < 0 || keep > MaxKeepKeys {
		return problem.New(problem.Invalid, "keep_keys must be from 1 to %d", MaxKeepKeys)
	}
	return nil
}

// A keyedRequest identifies a request that may be a retry. With no key it never is.
type keyedRequest struct {
	key, partition string
	parameters     string
	retryKey       bool // the node made the key up, and no caller knows it
}

// once runs do and keeps the reply under the request's key. For a key that it
// knows, it fills in the first reply instead. A refusal is not kept.
func (t *txn) once(g *common, r keyedRequest, reply func(*codec.Codec), do func() error) (replayed bool, err error) {
	if r.key == "" {
		return false, do()
	}
	// The length in front keeps a key from running into its partition.
	scope := string([]byte{byte(len(r.key))}) + r.key + r.partition
	keys := &g.keys
	if r.retryKey {
		keys = &t.retryKeys
	}
	if record, ok := keys.byScope[scope]; ok {
		if record.parameters != r.parameters {
			return false, problem.New(problem.KeyMismatch, "the Idempotency-Key %q was used with other parameters; use a new key for a new request", r.key)
		}
		return true, codec.Read([]byte(record.reply), reply)
	}
	if err := do(); err != nil || t.inDoubt {
		return false, err
	}
	if !r.retryKey {
		t.makeRoomForKey(g)
		defer t.keyHolders.update(g)
	} else if int64(len(keys.order)) >= keys.keep {
		keys.dropOldest()
	}
	keys.put(scope, keyRecord{parameters: r.parameters, reply: string(codec.Append(make([]byte, 0, 32), reply))})
	keys.order = append(keys.order, scope)
	return false, nil
}

// makeRoomForKey counts one more key of g, and drops old ones to keep within the
// limits. Dropping two at a time lets a lowered limit take hold.
func (t *txn) makeRoomForKey(g *common) {
	for range 2 {
		evicted := g
		if int64(len(g.keys.order)) < g.keys.keep {
			if t.totals.keys < t.Limits.Keys {
				break
			}
			if t.format >= sinceFairEviction {
				evicted = t.keyHolders[0]
			}
		}
		if len(evicted.keys.order) > 0 {
			evicted.keys.dropOldest()
			t.keyHolders.update(evicted)
			t.totals.keys--
		}
	}
	t.totals.keys++
}
