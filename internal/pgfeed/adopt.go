package pgfeed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ticketd/ticketd/client"
)

// AdoptOptions tune Adopt.
type AdoptOptions struct {
	// Prefix starts the names of ticketd's sequences. If it is nil, it is the one that the databases were adopted with.
	Prefix *string
	Only   []string // the sequences to adopt; all if empty
	DryRun bool
}

// An Adoption is what Adopt did, or in a dry run would do.
type Adoption struct {
	Steps     []Step  `json:"steps"`
	Moves     []Move  `json:"moves"`
	Unchanged int     `json:"unchanged"` // how many sequences had a block already
	LeftAlone []Entry `json:"left_alone"`
}

// A Step is one change, to a database or to ticketd.
type Step struct {
	Where    string `json:"where"` // a database, or "ticketd"
	Sequence string `json:"sequence"`
	Change   string `json:"change"`
}

// A family is the sequences, in all shards, that take from one of ticketd's.
type family struct {
	name, prefix string
	members      []*sequence

	source  client.Sequence
	exists  bool                // whether ticketd has source yet
	max     int64               // what the max of source should be
	leaving []*sequence         // the members that get a block
	caps    map[*sequence]int64 // for those that have none under this name yet
	floor   int64               // the highest key that a member may use until it has its block
	reach   int64               // how far a newcomer's keys may reach into what ticketd has granted, or 0
}

// Adopt gives each sequence of the shards its first block. It checks all of them before it changes
// any, and is safe to repeat. With an error, the Adoption has no steps if nothing was changed.
func Adopt(ctx context.Context, ids *client.Client, databases []*Database, options AdoptOptions) (Adoption, error) {
	result := Adoption{Steps: []Step{}, Moves: []Move{}, LeftAlone: []Entry{}}
	if options.Prefix != nil && !validPrefix.MatchString(*options.Prefix) {
		return result, fmt.Errorf("a prefix is a letter or digit, and up to 63 more of these or of . _ : -, not %q", *options.Prefix)
	}
	shards, err := readPrimaries(ctx, ids, databases...)
	if err != nil {
		return result, err
	}
	chosen, err := choose(shards.sequences(), options.Only)
	if err != nil {
		return result, err
	}
	families, err := gather(shards, chosen, options.Prefix)
	if err != nil {
		return result, err
	}
	if err := each(families, func(_ int, f *family) error { return f.plan(ctx, ids, shards) }); err != nil {
		return result, err
	}

	for _, s := range chosen {
		if s.whyLeftAlone() != "" {
			result.LeftAlone = append(result.LeftAlone, shards.entry(s))
		}
	}
	for _, f := range families {
		result.Steps = append(result.Steps, f.steps()...)
		result.Unchanged += len(f.members) - len(f.leaving)
	}
	if options.DryRun {
		return result, nil
	}
	// ticketd comes first, so that a token without the right is refused before any database is capped.
	if err := each(families, func(_ int, f *family) error { return f.define(ctx, ids) }); err != nil {
		return Adoption{}, err
	}
	var log moveLog
	m := mover{ids: ids, reserve: DefaultReserve, blocked: giveUpInTime, moved: log.add}
	err = each(families, func(_ int, f *family) error { return f.adopt(ctx, m) })
	result.Moves = log.sorted()
	if err != nil {
		return result, err
	}
	return result, checkApart(ctx, databases, families)
}

// readPrimaries reads databases that are to be changed. It also reports a cluster that
// does not answer, once, where every sequence would otherwise wait for it and report it.
func readPrimaries(ctx context.Context, ids *client.Client, databases ...*Database) (fleet, error) {
	shards, err := readAll(ctx, databases)
	if err != nil {
		return nil, err
	}
	for _, v := range shards {
		if v.replica() {
			return nil, fmt.Errorf("%s is a replica; give the URL of its primary", v.db)
		}
	}
	_, _, err = ids.SequencePage(ctx, "", 1)
	if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnauthorized) {
		return nil, err
	}
	return shards, nil
}

// checkApart finds a shard whose block was reached by keys that appeared after the plan was made.
func checkApart(ctx context.Context, databases []*Database, families []*family) error {
	shards, err := readAll(ctx, databases)
	errs := []error{err}
	for _, f := range families {
		for _, s := range shards.holders(f.name) {
			if shards.state(s) == Shared {
				errs = append(errs, s.errorf("%s", problems[Shared]))
			}
		}
	}
	return errors.Join(errs...)
}

// gather sorts the sequences that can be adopted into families.
func gather(shards fleet, chosen []*sequence, prefix *string) ([]*family, error) {
	// A sequence that was renamed keeps its name in ticketd, and so does its namesake in a new shard.
	known, prefixes, leftAlone := map[string]*record{}, map[string]bool{}, map[string]*sequence{}
	for _, s := range shards.sequences() {
		if s.record != nil && (prefix == nil || *prefix == s.record.Prefix) {
			known[s.Quoted], prefixes[s.record.Prefix] = s.record, true
		}
		if s.whyLeftAlone() != "" {
			leftAlone[s.Quoted] = s
		}
	}
	if prefix != nil {
		prefixes = map[string]bool{*prefix: true}
	}

	byName := map[string]*family{}
	var errs []error
	for _, s := range chosen {
		if s.whyLeftAlone() != "" {
			continue
		}
		if other := leftAlone[s.Quoted]; other != nil {
			errs = append(errs, other.errorf("%s, unlike in %s; make the shards alike", other.whyLeftAlone(), s.view.db))
			continue
		}
		f, err := newFamily(s, known[s.Quoted], slices.Sorted(maps.Keys(prefixes)))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if byName[f.name] == nil {
			byName[f.name] = f
		}
		byName[f.name].members = append(byName[f.name].members, s)
	}
	var families []*family
	planned := map[*sequence]string{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		families = append(families, byName[name])
		for _, s := range byName[name].members {
			planned[s] = name
		}
	}
	return families, errors.Join(append(errs, shards.checkNames(planned))...)
}

// newFamily names the family of s. namesake is the record of a sequence of the same name, if any shard has one.
func newFamily(s *sequence, namesake *record, prefixes []string) (*family, error) {
	switch {
	case namesake != nil && (s.record == nil || s.record.Name == namesake.Name || s.record.Owner != s.owner()):
		return &family{name: namesake.Name, prefix: namesake.Prefix}, nil
	case s.record != nil && s.record.Owner == s.owner():
		return nil, s.errorf("it takes its keys from ticketd's sequence %q, with the prefix %q, and cannot change to another",
			s.record.Name, s.record.Prefix)
	case len(prefixes) > 1:
		return nil, s.errorf("others were adopted with the prefixes %q; choose one with --prefix", prefixes)
	}
	prefix := ""
	if len(prefixes) == 1 {
		prefix = prefixes[0]
	}
	return &family{name: generatorName(prefix, s.Schema, s.Name), prefix: prefix}, nil
}

// isNew reports whether a member has neither a block nor a cap under the family's name.
func (f *family) isNew(s *sequence) bool { return s.record == nil || s.record.Name != f.name }

func (f *family) hasBlock(s *sequence) bool { return !f.isNew(s) && s.record.hasBlock() }

// lostItsRecord reports whether a sequence's bounds lie within what ticketd has granted, although it has
// no record. Its comment was then replaced or left out of a dump, and its MAXVALUE is not its user's.
func (f *family) lostItsRecord(s *sequence) bool {
	return f.exists && s.record == nil && s.Min > f.source.Start && s.Max < nextOf(f.source)
}

func (f *family) limit(s *sequence) int64 {
	if f.lostItsRecord(s) {
		return s.widest()
	}
	return s.limit()
}

// plan works out what has to change, or why nothing may.
func (f *family) plan(ctx context.Context, ids *client.Client, shards fleet) error {
	first := f.members[0]
	var err error
	f.source, err = source(ctx, ids, f.name)
	f.exists = !errors.Is(err, client.ErrNotFound)
	if f.exists && err != nil {
		return first.errorf("%w", err)
	}

	f.max = math.MaxInt64
	for _, s := range f.members {
		f.max = min(f.max, f.limit(s))
	}
	room := f.max
	if f.exists && (f.source.Max != math.MaxInt32 || f.max < f.source.Max) {
		f.max = f.source.Max // only the max of an integer column is raised, since an operator may have chosen any other
		room = min(room, f.max)
	}

	f.caps = map[*sequence]int64{}
	wentBack := !f.exists || nextOf(f.source) <= f.highestBlock()
	for _, s := range f.members {
		state := shards.state(s)
		if state == Releasing {
			return s.errorf("%s", problems[state])
		}
		if f.isNew(s) || wentBack || !state.hasOwnBlock() {
			f.leaving = append(f.leaving, s)
		}
	}
	if err := f.planCaps(ctx, shards, room); err != nil {
		return err
	}
	return f.checkRoom(room)
}

func (f *family) highestBlock() int64 {
	var highest int64
	for _, s := range f.members {
		if f.hasBlock(s) {
			highest = max(highest, s.record.Last)
		}
	}
	return highest
}

// planCaps scans the members that get a block, chooses the caps, and adds the other members if a newcomer's keys reach into a block.
func (f *family) planCaps(ctx context.Context, shards fleet, room int64) error {
	extents := make([]extent, len(f.leaving))
	err := each(f.leaving, func(i int, s *sequence) (err error) {
		err = s.checkAlterable()
		if err == nil {
			extents[i], err = s.scan(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	granted := f.exists && f.source.Used > 0
	for i, s := range f.leaving {
		top := extents[i].top(s)
		reaches := granted && !f.hasBlock(s) && top >= f.source.Start
		if reaches && f.isNew(s) && !f.lostItsRecord(s) && !slices.ContainsFunc(f.members, f.hasBlock) {
			return s.errorf("its keys reach %d, and ticketd's sequence %q has granted blocks from %d on. Give the URL of every shard, "+
				"so that all can be moved; if it is not one of their shards, give it a --prefix of its own", top, f.name, f.source.Start)
		}
		if f.isNew(s) {
			f.caps[s] = f.capFor(s, extents[i].Position, room, granted && !reaches)
			top = max(top, plus(f.caps[s], s.Increment))
		} else {
			top = max(top, s.record.Last)
		}
		if shards.state(s) == Shared {
			f.reach = max(f.reach, s.record.Last)
		} else if reaches {
			f.reach = max(f.reach, top)
		}
		f.floor = max(f.floor, top)
	}
	return f.addReached()
}

// capFor returns a MAXVALUE that lets a newcomer go on while it is adopted. One that is below all granted blocks stays below them.
func (f *family) capFor(s *sequence, position, room int64, belowGranted bool) int64 {
	highest := plus(position, s.idleSize(DefaultReserve, max(room-max(position, 0), 0)))
	if belowGranted {
		highest = min(highest, f.source.Start-1-s.Increment)
	}
	return min(max(highest, position, s.Min+1), s.Max)
}

// addReached adds all other members if any block may hold another's keys. Their new records pass that on to
// a shard whose URL was left out, through the feeders that are running and do not know a newcomer yet.
func (f *family) addReached() error {
	if f.exists && nextOf(f.source) <= f.floor {
		f.reach = max(f.reach, f.floor)
	}
	for _, s := range f.members {
		if !slices.Contains(f.leaving, s) && f.reach > 0 {
			if err := s.checkAlterable(); err != nil {
				return err
			}
			f.leaving = append(f.leaving, s)
		}
	}
	return nil
}

func (f *family) checkRoom(room int64) error {
	used := max(f.floor, 0)
	if f.exists {
		used = max(used, nextOf(f.source)-1)
	}
	for _, s := range f.leaving {
		if (room-used)/s.Increment < leastToShare {
			return s.errorf("%w: keys up to %d may be in use, and a column, a MAXVALUE or ticketd's max ends at %d. That is too few "+
				"to share out: widen it, or name the other sequences with --only", client.ErrExhausted, used, room)
		}
	}
	return nil
}

func (f *family) steps() []Step {
	var steps []Step
	inTicketd := func(format string, args ...any) {
		steps = append(steps, Step{Where: "ticketd", Sequence: f.name, Change: fmt.Sprintf(format, args...)})
	}
	if !f.exists {
		inTicketd("create with start %d and max %d", f.start(), f.max)
	}
	if f.exists && f.max > f.source.Max {
		inTicketd("raise max to %d", f.max)
	}
	if f.exists && nextOf(f.source) <= f.floor {
		inTicketd("advance past %d", f.floor)
	}
	for _, s := range f.leaving {
		change := "move to a new block, and record it in the comment"
		if highest, isNew := f.caps[s]; isNew {
			change = fmt.Sprintf("cap at %d, then %s", highest, change)
		}
		steps = append(steps, Step{Where: s.view.db.name, Sequence: s.Quoted, Change: change})
	}
	return steps
}

func (f *family) start() int64 { return max(f.floor, 0) + 1 }

// define creates ticketd's sequence or raises its max. If it will have to be advanced, this shows that the token may.
func (f *family) define(ctx context.Context, ids *client.Client) error {
	config := client.SequenceConfig{Start: new(f.start()), Max: f.max, MaxBlock: maxBlock}
	if f.exists {
		if f.max == f.source.Max && nextOf(f.source) > f.floor {
			return nil
		}
		config = client.SequenceConfig{Start: &f.source.Start, Max: f.max}
	}
	if _, err := ids.CreateSequence(ctx, f.name, config); err != nil {
		return f.members[0].errorf("define ticketd's sequence %q: %w", f.name, err)
	}
	return nil
}

// adopt caps every newcomer, and only then lets renew read where they stand. One that
// was read first could count on into the block that another shard gets.
func (f *family) adopt(ctx context.Context, m mover) error {
	if len(f.leaving) == 0 {
		return nil
	}
	leaving := slices.Clone(f.leaving)
	err := each(f.leaving, func(i int, s *sequence) error {
		highest, isNew := f.caps[s]
		if !isNew {
			return nil
		}
		capped := &record{Name: f.name, Prefix: f.prefix, Owner: s.owner(), Last: plus(highest, s.Increment), OwnMax: s.ownMax()}
		if f.lostItsRecord(s) {
			capped.OwnMax = 0
		}
		c := inPlace(highest, capped)
		c.pressing = true
		leaving[i] = s.after(c)
		return s.alter(ctx, c, m.blocked)
	})
	if err != nil {
		return err
	}
	return m.renew(ctx, renewal{name: f.name, leaving: leaving, floor: f.floor, vacate: f.reach})
}
