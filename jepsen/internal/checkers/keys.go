package checkers

import (
	"fmt"
	"slices"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

type scopedKey struct{ scope, key string }

// OneReplyPerKey checks that all replies to one idempotency key are the same.
func OneReplyPerKey(ops []*history.Op) (found []Finding) {
	replies := map[scopedKey]*history.Op{}
	for _, op := range ops {
		if op.Key == "" || op.Outcome != history.Done {
			continue
		}
		key := scopedKey{op.Scope, op.Key}
		earlier := replies[key]
		if earlier == nil {
			replies[key] = op
		} else if !sameReply(earlier, op) && len(found) < maxFindings {
			found = append(found, Violation("one key, one reply", fmt.Sprintf("%s gave key %q two different replies", op.Scope, op.Key), earlier, op))
		}
	}
	return found
}

func sameReply(a, b *history.Op) bool {
	return slices.Equal(a.Spans, b.Spans) && slices.Equal(a.Texts, b.Texts)
}

// MergeRetries turns all the attempts under one key into a single call, from
// the start of the first attempt to the first reply: the grant took effect
// somewhere in between. Calls without a key pass through.
func MergeRetries(ops []*history.Op) []*history.Op {
	merged := make([]*history.Op, 0, len(ops))
	places := map[scopedKey]int{}
	for _, op := range ops {
		if op.Key == "" {
			merged = append(merged, op)
			continue
		}
		key := scopedKey{op.Scope, op.Key}
		i, seen := places[key]
		if !seen {
			places[key] = len(merged)
			merged = append(merged, op)
		} else if merged[i].Outcome != history.Done {
			whole := *op
			whole.Start = min(op.Start, merged[i].Start)
			merged[i] = &whole
		}
	}
	return merged
}
