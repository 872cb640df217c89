package service

import (
	"context"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
)

// Codes appends count codes from this node's memory to codes.
func (i Issuer) Codes(ctx context.Context, count int64, codes []string) ([]string, error) {
	if err := i.caller.Reserve(count); err != nil {
		return nil, err
	}
	codes, err := i.s.codes.Take(ctx, i.name, int(count), codes)
	i.caller.Settle(count, count, err)
	return codes, err
}

func malformedAlias(text string) error {
	return problem.New(problem.Invalid, "%v, and %.80q is not", codetext.ErrWideAlias, text)
}

// ClaimAlias takes an alias for good. replayed means that an earlier request with the key took it.
func (i Issuer) ClaimAlias(ctx context.Context, alias, key string) (canonical string, replayed bool, err error) {
	if codetext.CheckLetters(alias) != nil { // it may be a megabyte long, and must stay out of the log
		return "", false, malformedAlias(alias)
	}
	claim := &fsm.ClaimAlias{Name: i.name, Alias: alias, Key: key}
	if key == "" { // the node may ask twice, and must not lose to its own first attempt
		claim.Key, claim.RetryKey = i.s.retryKey()
	}
	reserved, err := i.reserveAlias(ctx, alias, key)
	if err != nil {
		return "", false, err
	}
	err = i.s.do(ctx, claim)
	replayed = claim.Replayed && key != ""
	var issued int64
	if err == nil && !replayed {
		issued = 1
		i.s.CodeSpaces.Issued.Add(1)
	}
	i.caller.Settle(reserved, issued, err)
	return claim.Canonical, replayed, err
}

// reserveAlias reserves one code of the token's budget. A claim with a key needs none
// if its alias is used already: it can only be replayed or refused.
func (i Issuer) reserveAlias(ctx context.Context, alias, key string) (count int64, err error) {
	refusal := i.caller.Reserve(1)
	if refusal == nil || key == "" {
		return 1, refusal
	}
	status, err := i.LookUpCode(ctx, CodeQuery{alias})
	if err != nil || status.Used {
		return 0, err
	}
	return 0, refusal
}

// A CodeQuery asks about a code or an alias.
type CodeQuery struct {
	Code string `path:"code"` // Spaces around it are dropped.
}

// A CodeStatus says whether a code or an alias is used.
type CodeStatus struct {
	Code      string `json:"code"`
	Canonical string `json:"canonical"`       // The form to store and compare.
	Used      bool   `json:"used"`            // Issued or claimed, but also burned, or still in a node's memory.
	Valid     *bool  `json:"valid,omitempty"` // It has the shape of the space's codes, and the right check character.
}

// LookUpCode tells whether a code or an alias is used, and whether it is a valid code.
func (i Issuer) LookUpCode(ctx context.Context, query CodeQuery) (CodeStatus, error) {
	code := strings.TrimSpace(query.Code)
	if len(code) > codetext.MaxWideBytes {
		return CodeStatus{}, malformedAlias(code)
	}
	// Only the space can tell whether a text with spaces is one of its codes, and a lookup never reaches the log.
	lookUp := &fsm.LookUpCode{Name: i.name, Code: code}
	err := i.s.do(ctx, lookUp)
	if err == nil && !lookUp.Used && codetext.CheckLetters(lookUp.Canonical) != nil { // it is not free, since nobody can claim it
		return CodeStatus{}, malformedAlias(code)
	}
	return CodeStatus{code, lookUp.Canonical, lookUp.Used, lookUp.Valid}, err
}
