package fsm

import (
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
)

// A View is the state as it was at one index. It never changes and needs no
// lock, so it can be written out at leisure while the state goes on.
//
// A view shares its generators with the state. Before the state changes one, it
// replaces it with a fork; see [contents.own]. A fork in turn shares its large
// tables, and copies only the small pieces that it changes.
type View struct {
	contents contents
}

// View returns the state as it is now. It copies a pointer for each generator,
// and nothing that a generator holds.
func (s *State) View() *View {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &View{s.contents}
	v.contents.generators, v.contents.keyHolders = map[Kind]*registry{}, nil
	for kind, r := range s.generators {
		v.contents.generators[kind] = &registry{sorted: slices.Clone(r.sorted)}
	}
	v.contents.tokens.byHash = maps.Clone(s.tokens.byHash)
	s.retryKeys.Queue = s.retryKeys.Fork()
	s.views++
	return v
}

// own returns g, or the fork that takes its place if a view may hold g. Only
// what own returns may be changed.
func (s *contents) own(g generator) generator {
	if g.base().views == s.views {
		return g
	}
	g = g.fork()
	b := g.base()
	b.views, b.keys.Queue = s.views, b.keys.Fork()
	s.generators[b.kind].put(g)
	s.keyHolders[b.heapIndex] = b
	return g
}

// Index returns the log index of the last entry in the view.
func (v *View) Index() uint64 { return v.contents.index }

// Format returns the format in which the view is written.
func (v *View) Format() Format { return v.contents.format }

// WriteTo writes the view as a snapshot. Equal states give equal bytes. It refuses
// a view that was taken during [State.Install].
func (v *View) WriteTo(w io.Writer) (int64, error) {
	if v.contents.incomplete {
		return 0, errIncomplete
	}
	return codec.WriteTo(yielding{w}, v.contents.fields)
}

// yielding lets other goroutines run between writes. A hash never blocks, so it
// would otherwise keep requests off its processor for 10 ms at a time.
type yielding struct{ io.Writer }

func (y yielding) Write(piece []byte) (int, error) {
	runtime.Gosched()
	return y.Writer.Write(piece)
}
