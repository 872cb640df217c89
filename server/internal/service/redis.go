package service

import (
	"context"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

// RedisCounter returns the counter that a key of the Redis protocol means. If this
// node does not know the key, call CatchUp and ask again before believing that.
// The access checks apply to the counter's sequence, never to the key.
func (c Caller) RedisCounter(key string) (counter fsm.Counter, known bool) {
	return c.s.config.Log.State().RedisCounter(key)
}

// IsSequence asks the leader whether a sequence has this name, retired or not. It says
// no without asking if the name is not valid, or is out of the caller's reach.
func (c Caller) IsSequence(ctx context.Context, name string) (bool, error) {
	if c.mayUse(access.Read, name) != nil {
		return false, nil //nolint:nilerr // the key may still mean a partition that the caller can reach
	}
	slot, err := c.Admit(ctx, access.Requests, name)
	if err != nil {
		return false, err
	}
	defer slot.Release()
	_, err = c.of(name).sequenceInfo(ctx, "")
	if problem.Is(err, problem.NotFound) {
		return false, nil
	}
	return err == nil, err
}

// CatchUp returns once this node knows every key that was defined before the call.
func (c Caller) CatchUp(ctx context.Context) error {
	slot, err := c.Admit(ctx, access.Requests, "")
	if err != nil {
		return err
	}
	defer slot.Release()
	_, err = c.s.currentState(ctx)
	return err
}

// mayClaim refuses a Redis prefix outside the token's own. No sequence's name can
// start with a Redis prefix, so one tenant could otherwise take another's names for good.
func (g generator) mayClaim(redisPrefix string) error {
	within := func(branch string) bool { return strings.HasPrefix(redisPrefix, branch) }
	branches := fsm.Branches(g.caller.Prefix())
	if redisPrefix != "" && !slices.ContainsFunc(branches, within) {
		return problem.New(problem.Forbidden, "this token reaches only its own names, so a redis_prefix must start with %s",
			strings.Join(branches, " or "))
	}
	return nil
}
