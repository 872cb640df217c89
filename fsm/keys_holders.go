package fsm

import "container/heap"

// keyHolders is a heap of all generators. Its first is the one that gives up an
// idempotency key when the cluster has its limit of them: a retired one if any has
// a key, or else the one with the most. Names break ties, so all nodes pick the same.
type keyHolders []*common

func (h *keyHolders) add(g *common) { heap.Push(h, g) }

func (h *keyHolders) remove(g *common) { heap.Remove(h, g.heapIndex) }

// update must follow each change to a generator's number of keys, and its retirement or return.
func (h *keyHolders) update(g *common) { heap.Fix(h, g.heapIndex) }

// The rest is heap.Interface.

func (h keyHolders) Len() int { return len(h) }

func (h keyHolders) Less(i, j int) bool {
	a, b := h[i], h[j]
	aKeys, bKeys := a.keys.count(), b.keys.count()
	switch aFirst, bFirst := a.retired && aKeys > 0, b.retired && bKeys > 0; {
	case aFirst != bFirst:
		return aFirst
	case aKeys != bKeys:
		return aKeys > bKeys
	case a.kind != b.kind:
		return a.kind < b.kind
	}
	return a.name < b.name
}

func (h keyHolders) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *keyHolders) Push(g any) {
	g.(*common).heapIndex = len(*h)
	*h = append(*h, g.(*common))
}

func (h *keyHolders) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
