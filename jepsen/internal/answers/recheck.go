package answers

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// A disaster threatens the last answers before it most, so those of the last two generations are asked for, and a few others.
	newestAnswers = 12
	otherAnswers  = 4
	// A question is asked so many times, with a pause after each, until it is answered.
	tries      = 300
	retryPause = 50 * time.Millisecond
)

// Recheck asks a cluster about one workload's earlier calls, and records the new calls for the checkers to judge.
// If keyed is set, their blocks outlast a restore: it then repeats keys too, and sees every unanswered one through.
// It returns an error if a question finds no answer.
func Recheck(c Caller, random *rand.Rand, earlier []*history.Op, keyed bool) error {
	var questions []func() *history.Op
	for _, op := range sample(random, earlier, func(op *history.Op) bool { return op.Promise != nil }) {
		questions = append(questions, func() *history.Op { return hold(c, op) })
	}
	if keyed {
		questions = append(questions, keyQuestions(c, random, earlier)...)
	}
	for _, ask := range questions {
		op := ask()
		for try := 1; op.Outcome != history.Done; try++ {
			if try == tries {
				return errors.New("a question about " + op.Scope + " found no answer: " + op.Result())
			}
			time.Sleep(retryPause)
			c.Move()
			op = ask()
		}
	}
	return nil
}

// keyQuestions begins with reads. A repeat of a key that was lost might get the same number anew, and so hide the loss.
func keyQuestions(c Caller, random *rand.Rand, earlier []*history.Op) (questions []func() *history.Op) {
	var scopes []string
	var unanswered []*history.Op
	merged := checkers.MergeRetries(earlier)
	for _, op := range merged {
		if !slices.Contains(scopes, op.Scope) {
			scopes = append(scopes, op.Scope)
			questions = append(questions, func() *history.Op { return Read(c, op.Scope) })
		}
		if op.Key != "" && op.Outcome != history.Done {
			unanswered = append(unanswered, op)
		}
	}
	answered := sample(random, merged, func(op *history.Op) bool { return op.Key != "" && op.Outcome == history.Done })
	for _, op := range slices.Concat(answered, unanswered) {
		questions = append(questions, func() *history.Op { return Block(c, op.Scope, op.Key, op.Count) })
	}
	return questions
}

// sample picks among the calls that fit, newest first.
func sample(random *rand.Rand, ops []*history.Op, fits func(*history.Op) bool) (picked []*history.Op) {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op *history.Op) bool { return !fits(op) })
	if len(ops) == 0 {
		return nil
	}
	generations := history.ByGeneration(ops)
	for _, own := range generations[max(len(generations)-2, 0):] {
		picked = append(picked, own[max(len(own)-newestAnswers, 0):]...)
	}
	slices.Reverse(picked)
	for range otherAnswers {
		picked = append(picked, ops[random.IntN(len(ops))])
	}
	return picked
}

// hold asks whether what an answer promised still holds. Any reply below 500 settles that.
func hold(c Caller, answer *history.Op) *history.Op {
	p := answer.Promise
	op := c.Begin(history.KindRecheck, answer.Scope)
	c.Send(op, api.Request{Method: p.Method, Path: p.Path, Token: p.Token}, nil)
	if op.Status > 0 && op.Status < http.StatusInternalServerError {
		op.Outcome = history.Done
		if op.Error != p.Refusal {
			op.Lost = fmt.Sprintf("generation %d answered at %.4fs that %s, but %s %s now gives %d %s",
				answer.Generation, answer.End.Seconds(), p.What, p.Method, p.Path, op.Status, op.Error)
		}
	}
	c.End(op)
	return op
}
