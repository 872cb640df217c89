package fsm

import (
	"github.com/ticketd/ticketd/fsm/internal/table"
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
	keep        int64
	table.Queue // by scope; the parameters tell a retry from another request with the same key
}

func (k *keyTable) count() int64 { return int64(k.Len()) }

func (k *keyTable) fields(c *codec.Codec) {
	c.Int(&k.keep)
	k.Fields(c)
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

func keyMismatch(key string) error {
	return problem.New(problem.KeyMismatch, "the Idempotency-Key %q was used with other parameters; use a new key for a new request", key)
}

// once runs do and keeps the reply under the request's key. For a key that it
// knows, it fills in the first reply instead. A refusal is not kept.
func (t *txn) once(g *common, r keyedRequest, reply func(*codec.Codec), do func() error) (replayed bool, err error) {
	if r.key == "" {
		return false, do()
	}
	// The length in front keeps a key from running into its partition.
	scope := append(append(append(make([]byte, 0, 128), byte(len(r.key))), r.key...), r.partition...)
	keys := &g.keys
	if r.retryKey {
		keys = &t.retryKeys
	}
	if parameters, first, ok := keys.Get(scope); ok {
		if string(parameters) != r.parameters {
			return false, keyMismatch(r.key)
		}
		return true, codec.Read(first, reply)
	}
	if err := do(); err != nil || t.inDoubt {
		return false, err
	}
	if !r.retryKey {
		t.makeRoomForKey(g)
		defer t.keyHolders.update(g)
	} else if keys.count() >= keys.keep {
		keys.DropOldest()
	}
	keys.Push(scope, []byte(r.parameters), codec.Append(make([]byte, 0, 32), reply))
	return false, nil
}

// partitionInScope returns the partition of a key as once has stored it.
func partitionInScope(scope []byte) string { return string(scope[min(1+int(scope[0]), len(scope)):]) }

// makeRoomForKey counts one more key of g, and drops old ones to keep within the
// limits. Dropping two at a time lets a lowered limit take hold.
func (t *txn) makeRoomForKey(g *common) {
	for range 2 {
		evicted := g
		if g.keys.count() < g.keys.keep {
			if t.totals.keys < t.Limits.Keys {
				break
			}
			if t.format >= sinceFairEviction {
				first := t.keyHolders[0]
				evicted = t.own(t.generators[first.kind].byName[first.name]).base()
			}
		}
		if evicted.keys.count() > 0 {
			evicted.keys.DropOldest()
			t.keyHolders.update(evicted)
			t.totals.keys--
		}
	}
	t.totals.keys++
}
