package stock

import (
	"context"
	cryptorand "crypto/rand"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/stock/internal/wordfilter"
)

// maxSkipped is how many codes in a row the word filter may skip before a draw
// gives up. Only a list that blocks nearly everything gets there.
const maxSkipped = 1 << 18

// maxLost is how many picks in a row a draw may lose before it picks more than it needs.
const maxLost = 16

// A picker picks codes at random from the range granted to its node, and commits them.
type picker struct {
	node     Node
	nodeName string
	flow     *Flow
	space    string

	free      *roaring.Bitmap // offsets in the range; nil if a grant is needed
	first     uint64          // the range's first position
	shared    bool            // a pick was lost, so others use the range too
	lost      int             // how many picks in a row turned out to be used
	grantedAt uint64
	remaining uint64 // in the whole space, when last heard
	limits    fsm.PickLimits

	codec      *codetext.Codec
	firstIndex uint64 // of the range, for codec
	screen     *wordfilter.Screen
}

// draw commits codes for d. They date from the first grant that it used, which fixed
// the blocked words. Codes that come with an error are good too.
func (p *picker) draw(ctx context.Context, d demand) (codes codeList, err error) {
	if p.node.State().CodesRecalled(p.space, p.grantedAt) {
		p.free = nil // the blocked words may have changed
	}
	var text []byte
	defer func() { codes.text = string(text) }()
	for skipped := 0; skipped < maxSkipped; {
		need, lacking := uint64(max(d.first-codes.count, 0)), d.all-codes.count
		if err := p.findRange(ctx, need); err != nil {
			return codes, err
		}
		if lacking > 0 && uint64(lacking) > p.remaining {
			d.all = d.first // do not gather codes for a request that will be refused
		}
		count := p.batchSize(d.all-codes.count, d.spare, skipped)
		if count <= 0 {
			return codes, nil
		}
		won, err := p.commit(ctx, count, need)
		if err != nil {
			return codes, err
		}
		if codes.count == 0 {
			codes.takenAt = p.grantedAt
		}

		var passed int
		text, passed = p.appendCodes(text, won)
		p.flow.Burned.Add(uint64(len(won) - passed))
		codes.count, skipped = codes.count+passed, skipped+len(won)
		if passed > 0 {
			skipped = 0
		}
		if codes.count >= d.all {
			return codes, nil
		}
	}
	return codes, problem.New(problem.Conflict,
		"the word filter skipped %d codes of %q in a row; shorten its blocked_words, or create a space with scramble", maxSkipped, p.space)
}

// forget frees what the next grant of a range brings back.
func (p *picker) forget() { p.free, p.codec, p.screen = nil, nil, nil }

// batchSize returns how many codes to pick next, once the filter has skipped so many in a row. Where
// it skips all, or all are lost to old aliases that fill a length, each batch is about twice the last.
func (p *picker) batchSize(lacking, spare, skipped int) int {
	left := p.remaining - min(uint64(max(lacking, 0)), p.remaining)
	if p.limits.Unused > 0 {
		left = min(left, p.limits.Unused) // so that no node hoards a short length
	}
	count := max(lacking+int(min(uint64(spare), fsm.Spare(left))), skipped-codePace.minSpare)
	if count > 0 && p.limits.MaxPicks > 0 {
		count = int(min(uint64(max(count, p.lost-maxLost)), p.limits.MaxPicks))
	}
	return count
}

// findRange leaves p with a range that has free offsets, as far as it can tell.
func (p *picker) findRange(ctx context.Context, need uint64) error {
	if p.free != nil && p.shared {
		// A look is far cheaper than the second commit that a lost pick costs.
		view := &fsm.ViewRange{Name: p.space, First: p.first}
		if err := p.node.Do(ctx, view); err != nil {
			return err
		}
		if view.Open {
			p.free.AndNot(view.Used)
		}
		if !view.Open || p.free.IsEmpty() {
			p.free = nil
		}
	}
	if p.free != nil {
		return nil
	}
	return p.requestRange(ctx, need)
}

func (p *picker) requestRange(ctx context.Context, need uint64) error {
	grant := &fsm.GrantRange{Name: p.space, Node: p.nodeName, Need: need}
	if err := p.node.Do(ctx, grant); err != nil {
		return err
	}
	codec, firstIndex, err := grant.Codec()
	if err != nil {
		return err
	}
	var filters []*wordfilter.Filter
	if grant.Format.FilterWords {
		filters = append(filters, wordfilter.Offensive())
	}
	tooLong := func(word string) bool { return len(word) > codec.Width() }
	if words := slices.DeleteFunc(grant.BlockedWords, tooLong); len(words) > 0 {
		filters = append(filters, wordfilter.New(words))
	}
	p.codec, p.firstIndex, p.screen = codec, firstIndex, wordfilter.NewScreen(codec.Pattern(), filters...)
	p.free, p.first, p.shared = roaring.Flip(grant.Used, 0, grant.Size), grant.First, false
	p.grantedAt, p.remaining, p.limits = grant.At, grant.Remaining, grant.Limits
	return nil
}

// commit picks up to count offsets, and returns in random order those that the log gave to this node.
func (p *picker) commit(ctx context.Context, count int, need uint64) (won []uint32, err error) {
	picks := pick(p.free, count)
	take := &fsm.TakeCodes{Name: p.space, First: p.first, Picks: roaring.BitmapOf(picks...).ToArray(), Need: need}
	err = p.node.Do(ctx, take)
	if err != nil || take.Regrant || p.free.IsEmpty() {
		p.free = nil
	}
	if err != nil {
		return nil, err
	}
	p.remaining, p.shared = take.Remaining, p.shared || len(take.Lost) > 0
	p.limits, p.lost = take.Limits, p.lost+len(take.Lost)
	if take.Regrant || len(take.Lost) < len(picks) {
		p.lost = 0
	}
	return slices.DeleteFunc(picks, roaring.BitmapOf(take.Lost...).Contains), nil
}

// appendCodes spells the offsets as in a [codeList], and burns those that the filters block.
func (p *picker) appendCodes(text []byte, offsets []uint32) (_ []byte, passed int) {
	width := p.codec.Width()
	text = slices.Grow(text, len(offsets)*(1+width))
	for _, offset := range offsets {
		longer := p.codec.Append(append(text, byte(width)), p.firstIndex+uint64(offset))
		if !p.screen.Blocks(longer[len(text)+1:]) {
			text, passed = longer, passed+1
		}
	}
	return text, passed
}

// pick removes up to count members of free, each uniformly at random. It goes by
// rank, never by trial, so the last member is found as quickly as the first.
func pick(free *roaring.Bitmap, count int) []uint32 {
	var seed [32]byte
	cryptorand.Read(seed[:])
	random := rand.New(rand.NewChaCha8(seed))

	size := int(free.GetCardinality())
	count = min(count, size)
	if count < size/256 {
		// Finding one rank costs about as much as listing 256 members.
		picks := make([]uint32, count)
		for i := range picks {
			picks[i], _ = free.Select(uint32(random.IntN(size - i))) // the rank is in range
			free.Remove(picks[i])
		}
		return picks
	}
	members := free.ToArray()
	for i := range count {
		j := i + random.IntN(size-i)
		members[i], members[j] = members[j], members[i]
	}
	free.AndNot(roaring.BitmapOf(members[:count]...))
	return members[:count]
}
