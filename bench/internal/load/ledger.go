package load

import (
	"fmt"

	"github.com/ticketd/ticketd/internal/tally"
)

// A Span is the values from First to Last that one request was given. Values
// need to differ only within a Scope, such as one sequence or one partition.
type Span struct {
	Scope, First, Last int64
}

// Nothing is the span of a request that takes no value.
var Nothing = Span{First: 1}

// One returns the span of a single value.
func One(value int64) Span { return Span{First: value, Last: value} }

// A Ledger remembers every value that it was shown.
type Ledger struct {
	scopes map[int64]*tally.IDs
}

// Add fails if a value is in two spans, of this call or an earlier one.
func (l *Ledger) Add(spans ...Span) error {
	if l.scopes == nil {
		l.scopes = map[int64]*tally.IDs{}
	}
	for _, span := range spans {
		if span == Nothing {
			continue
		}
		if span.First < 0 || span.Last < span.First {
			return fmt.Errorf("a block runs from %d to %d", span.First, span.Last)
		}
		if l.scopes[span.Scope] == nil {
			l.scopes[span.Scope] = new(tally.IDs)
		}
		l.scopes[span.Scope].Add(span.First, span.Last)
	}
	for _, seen := range l.scopes {
		if count := seen.Duplicates(); count > 0 {
			return fmt.Errorf("%d values were issued twice", count)
		}
	}
	return nil
}
