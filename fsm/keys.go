package fsm

import (
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/wire"
)

// MaxKeepKeys is the most idempotency keys that a generator can be told to keep.
const MaxKeepKeys = 100_000_000

const (
	defaultKeepKeys = 100_000
	maxKeyLength    = 128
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

func (k *keyTable) fields(c *wire.Codec) {
	c.Int(&k.keep)
	wire.Slice(c, &k.order, func(c *wire.Codec, scope *string) {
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
}

// once runs do and keeps the reply under the request's key. For a key that it
// knows, it fills in the first reply instead. A refusal is not kept.
func (t *txn) once(g *common, r keyedRequest, reply func(*wire.Codec), do func() error) (replayed bool, err error) {
	if r.key == "" {
		return false, do()
	}
	// The length in front keeps a key from running into its partition.
	scope := string([]byte{byte(len(r.key))}) + r.key + r.partition
	if record, ok := g.keys.byScope[scope]; ok {
		if record.parameters != r.parameters {
			return false, problem.New(problem.KeyMismatch, "the Idempotency-Key %q was used with other parameters; use a new key for a new request", r.key)
		}
		return true, wire.Read([]byte(record.reply), reply)
	}
	if err := do(); err != nil || t.inDoubt {
		return false, err
	}

	// Make room among this generator's own keys, so that a busy one cannot push
	// out a quiet one's. Dropping two at a time lets a lowered limit take hold.
	k := &g.keys
	for range 2 {
		if len(k.order) > 0 && (int64(len(k.order)) >= k.keep || t.totals.keys >= t.Limits.Keys) {
			delete(k.byScope, k.order[0])
			k.order[0], k.order = "", k.order[1:]
			t.totals.keys--
		}
	}
	k.put(scope, keyRecord{parameters: r.parameters, reply: string(wire.Append(make([]byte, 0, 32), reply))})
	k.order = append(k.order, scope)
	t.totals.keys++
	return false, nil
}
