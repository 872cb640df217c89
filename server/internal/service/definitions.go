package service

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

// TokenKind stands for tokens where a kind of generator may stand.
const TokenKind = "tokens"

var definitionKinds = []string{string(fsm.Sequences), string(fsm.CodeSpaces), string(fsm.Snowflakes), TokenKind}

// A Subject is a generator or a token.
type Subject struct {
	Kind string `json:"kind" enum:"sequences,codespaces,snowflakes,tokens"`
	Name string `json:"name"`
}

// A Definition is what the PUT of a generator or token takes.
type Definition struct {
	Subject
	Settings []Setting `json:"settings"`
}

// Definitions are in the order of their kinds and names.
type Definitions struct {
	Definitions []Definition `json:"definitions"`
}

// A DefinitionPage is a part of all the definitions.
type DefinitionPage struct {
	Definitions []Definition `json:"definitions"`
	NextPage    string       `json:"next_page,omitempty"` // The `page` of the next request. Absent on the last page.
}

// maxPageSettings is how many bytes of settings end a page early.
const maxPageSettings = 256 << 10

// Definitions lists what the caller reaches and is not retired, without the settings that are at their defaults.
func (b Browser) Definitions(ctx context.Context, paging Paging) (DefinitionPage, error) {
	page := DefinitionPage{Definitions: []Definition{}}
	var last Subject
	last.Kind, last.Name, _ = strings.Cut(string(paging.Page), "/")
	if paging.Page != "" && (!slices.Contains(definitionKinds, last.Kind) || fsm.CheckName(last.Name) != nil) {
		return page, errPage
	}
	state, err := b.s.currentState(ctx)
	if err != nil {
		return page, err
	}
	var size int
	for e := range b.existing(state, last) {
		if int64(len(page.Definitions)) == paging.limit() || size > maxPageSettings {
			page.NextPage = last.Kind + "/" + last.Name
			break
		}
		d := Definition{e.Subject, e.settings().chosen()}
		for _, setting := range d.Settings {
			size += len(setting.Value)
		}
		page.Definitions, last = append(page.Definitions, d), e.Subject
	}
	return page, b.s.awaitJournal(ctx, "")
}

// An existingDefinition is of a generator, or else of a token.
type existingDefinition struct {
	Subject
	generator fsm.Definition
	token     fsm.Token
}

func (e existingDefinition) settings() settings {
	if e.Kind == TokenKind {
		return tokenSettings(e.token)
	}
	return generatorSettings(e.generator.Put)
}

// existing yields the definitions that come after a subject, which may be zero.
func (b Browser) existing(state *fsm.State, after Subject) iter.Seq[existingDefinition] {
	return func(yield func(existingDefinition) bool) {
		above := after.Name
		for _, kind := range definitionKinds[max(slices.Index(definitionKinds, after.Kind), 0):] {
			if kind == TokenKind {
				b.yieldTokens(state, above, yield)
				return
			}
			for d := range state.Definitions(fsm.Kind(kind), b.Prefix(), above) {
				if !yield(existingDefinition{Subject: Subject{kind, d.Name}, generator: d}) {
					return
				}
			}
			above = ""
		}
	}
}

func (b Browser) yieldTokens(state *fsm.State, above string, yield func(existingDefinition) bool) {
	if b.maySeeTokens() != nil {
		return
	}
	for _, token := range state.Tokens() {
		if token.Name > above && !yield(existingDefinition{Subject: Subject{TokenKind, token.Name}, token: token}) {
			return
		}
	}
}

func (b Browser) maySeeTokens() error {
	_, err := Caller(b).Overseer()
	return err
}

// A Draft is a definition whose settings have been read, or have failed to be.
type Draft struct {
	Subject
	Params  DraftParams
	Mistake error
}

// DraftParams is a SequenceDefinition, CodeSpaceDefinition, SnowflakeDefinition or TokenDefinition.
type DraftParams interface {
	try(ctx context.Context, p *planner, old *existingDefinition, step *Step) (settings, error)
}

// A Plan says what the PUTs of some definitions would do, if they were made in their order.
type Plan struct {
	Steps    []Step    `json:"steps"`    // One for each definition.
	Unlisted []Subject `json:"unlisted"` // What the cluster has besides.
}

// A Step is what the PUT of one definition would do.
type Step struct {
	Subject
	Action   string          `json:"action" enum:"create,change,keep,refuse"`
	Changes  []SettingChange `json:"changes,omitempty"`
	Refusal  string          `json:"refusal,omitempty"`
	Notes    []string        `json:"notes,omitempty"` // Such as that a limit has been raised beyond the definition's, and stays so.
	Omit     []string        `json:"omit,omitempty"`  // The settings to leave out of the PUT.
	Revision uint64          `json:"revision,string"` // For the PUT's `Ticketd-Revision`, if it is of a generator.
}

// keepRaised notes a limit that can only be raised, and has been, beyond what the definition says.
func (s *Step) keepRaised(setting, present, wanted string) {
	s.Omit = append(s.Omit, setting)
	s.Notes = append(s.Notes, fmt.Sprintf("%s stays %s, which is beyond %s: it is never lowered", setting, present, wanted))
}

type planner struct {
	caller Caller
	trial  *fsm.Trial
}

// Plan tries definitions, and changes nothing. It refuses one that would bring back what was deleted or revoked.
func (b Browser) Plan(ctx context.Context, drafts []Draft) (Plan, error) {
	state, err := b.s.currentState(ctx)
	if err != nil {
		return Plan{}, err
	}
	existing := slices.Collect(b.existing(state, Subject{})) // before the trial, so that no revision is newer than what was tried
	bySubject := make(map[Subject]*existingDefinition, len(existing))
	for i := range existing {
		bySubject[existing[i].Subject] = &existing[i]
	}
	p := &planner{Caller(b), state.Trial(b.s.config.Now().UnixMilli(), b.s.config.Log.Limits(), b.May(access.Issue) == nil)}
	plan := Plan{Steps: []Step{}, Unlisted: []Subject{}}
	listed := map[Subject]bool{}
	for _, draft := range drafts {
		if listed[draft.Subject] {
			draft.Mistake = problem.New(problem.Invalid, "it is defined twice")
		}
		listed[draft.Subject] = true
		plan.Steps = append(plan.Steps, p.step(ctx, draft, bySubject[draft.Subject]))
	}
	for _, e := range existing {
		if !listed[e.Subject] {
			plan.Unlisted = append(plan.Unlisted, e.Subject)
		}
	}
	return plan, b.s.awaitJournal(ctx, "")
}

// step tries one draft. old is nil if it is new.
func (p *planner) step(ctx context.Context, draft Draft, old *existingDefinition) Step {
	step := Step{Subject: draft.Subject}
	var after settings
	err := draft.Mistake
	if err == nil {
		after, err = draft.Params.try(ctx, p, old, &step)
	}
	switch {
	case err != nil:
		return Step{Subject: draft.Subject, Action: "refuse", Refusal: problem.From(err).Detail}
	case old == nil:
		step.Action = "create"
		step.Changes = viewAll(after.chosen(), func(s Setting) SettingChange { return SettingChange{Name: s.Name, To: s.Value} })
		return step
	}
	step.Action, step.Changes, step.Revision = "keep", old.settings().changesTo(after), old.generator.Revision
	if len(step.Changes) > 0 {
		step.Action = "change"
	}
	return step
}

func (p *planner) define(put fsm.Change) (settings, error) {
	after, err := p.trial.Define(put)
	if err != nil {
		return nil, err
	}
	return generatorSettings(after), nil
}

func (d SequenceDefinition) try(_ context.Context, p *planner, old *existingDefinition, step *Step) (settings, error) {
	reader, err := p.caller.Reader(step.Name)
	if err := cmp.Or(err, reader.mayClaim(d.RedisPrefix)); err != nil {
		return nil, err
	}
	put := d.command(step.Name)
	if err := fsm.Validate(put); err != nil {
		return nil, err
	}
	if old != nil && d.Max != nil {
		if present := old.generator.Put.(*fsm.PutSequence).Max; present > put.Max {
			step.keepRaised("max", fmt.Sprint(present), fmt.Sprint(put.Max))
			put.Max = -1
		}
	}
	return p.define(put)
}

func (d CodeSpaceDefinition) try(_ context.Context, p *planner, old *existingDefinition, step *Step) (settings, error) {
	if _, err := p.caller.Reader(step.Name); err != nil {
		return nil, err
	}
	put := d.command(step.Name)
	if err := fsm.Validate(put); err != nil {
		return nil, err
	}
	if old != nil && d.MaxLength != 0 {
		present := old.generator.Put.(*fsm.PutCodeSpace)
		if present.MaxLength > put.MaxLength && slices.Contains([]int64{0, present.GrowAt}, put.GrowAt) {
			step.keepRaised("max_length", fmt.Sprint(present.MaxLength), fmt.Sprint(put.MaxLength))
			step.Omit = append(step.Omit, "grow_at") // which needs max_length
			put.MaxLength, put.GrowAt = 0, 0
		}
	}
	return p.define(put)
}

func (d SnowflakeDefinition) try(ctx context.Context, p *planner, old *existingDefinition, step *Step) (settings, error) {
	reader, err := p.caller.Reader(step.Name)
	if err != nil {
		return nil, err
	}
	put, err := reader.snowflakeCommand(ctx, d)
	if err != nil {
		return nil, err
	}
	if old != nil && put.Workers.Count > 0 {
		present, wanted := old.generator.Put.(*fsm.PutSnowflake).Workers, put.Workers
		if present != wanted && present.First <= wanted.First && wanted.First+wanted.Count <= present.First+present.Count {
			step.keepRaised("workers", present.String(), wanted.String())
			put.Workers = fsm.WorkerRange{}
		}
	}
	return p.define(put)
}

func (d TokenDefinition) try(_ context.Context, p *planner, old *existingDefinition, step *Step) (settings, error) {
	if err := Browser(p.caller).maySeeTokens(); err != nil {
		return nil, err
	}
	d.Name = step.Name
	token, err := d.declaration()
	if err != nil {
		return nil, err
	}
	token, err = p.trial.DeclareToken(token)
	if err != nil {
		return nil, err
	}
	if d.SHA256 == nil { // with these, the PUT would make a token anew if this one were revoked meanwhile
		step.Omit = []string{"role", "prefix"}
	}
	after := tokenSettings(token)
	if old != nil && len(old.settings().changesTo(after)) == 0 { // even if it has expired
		return after, nil
	}
	return after, d.checkExpiry(p.caller.s.config.Now())
}
