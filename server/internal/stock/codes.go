package stock

import (
	"context"
	"slices"
	"strings"
	"time"
)

var codePace = pace{minSpare: 16, maxSpare: 1 << 16, quick: time.Second, slow: time.Second}

// maxIdleCodes is how many codes an idle shelf keeps. With none, a space in rare use would burn more than it issues.
const maxIdleCodes = 4096

// NewCodes returns the stock of the code spaces. nodeName tells this node's ranges from other nodes'.
func NewCodes(node Node, nodeName string, flow *Flow) *Stock[string] {
	newShelf := func(name string) shelf[string] {
		return &codeShelf{picker: picker{node: node, nodeName: nodeName, flow: flow, space: name}}
	}
	return &Stock[string]{pace: codePace, flow: flow, noRefill: errNoRefill("codes"), newShelf: newShelf}
}

// A codeShelf is what a node holds of one code space.
type codeShelf struct {
	picker        picker
	held, fetched codeList
	usedAgain     bool // it has been filled before
}

// A codeList is one string, so that the collector has nothing to scan: each code follows a byte that gives its length.
type codeList struct {
	text    string
	count   int
	takenAt uint64 // the earliest log entry that any of them came from
}

func (s *codeShelf) count() int { return s.held.count }

func (s *codeShelf) take(count int, codes []string) []string {
	codes = slices.Grow(codes, count)
	for range count {
		codes = append(codes, s.pop())
	}
	return codes
}

func (s *codeShelf) pop() string {
	end := 1 + int(s.held.text[0])
	code := s.held.text[1:end]
	s.held.text, s.held.count = s.held.text[end:], s.held.count-1
	return code
}

func (s *codeShelf) dropStale() (burned bool) {
	if s.held.count == 0 || !s.picker.node.State().CodesRecalled(s.picker.space, s.held.takenAt) {
		return false
	}
	s.picker.flow.Burned.Add(uint64(s.held.count))
	s.held = codeList{}
	return true
}

func (s *codeShelf) fetch(d demand) (err error) {
	s.fetched, err = s.picker.draw(context.Background(), d)
	return err
}

func (s *codeShelf) shelve() (prefetch bool) {
	if s.held.count == 0 {
		s.held.takenAt = s.fetched.takenAt
	}
	s.held.text, s.held.count = s.held.text+s.fetched.text, s.held.count+s.fetched.count
	s.fetched = codeList{}
	if !s.usedAgain { // many spaces are used only once, and a picker takes far more memory than their codes
		s.picker.forget()
	}
	s.usedAgain = true
	return true
}

// rest gives up the range and the filters, and all but a few codes.
func (s *codeShelf) rest() {
	s.picker.forget()
	s.dropStale()
	for s.held.count > maxIdleCodes {
		s.pop()
		s.picker.flow.Burned.Add(1)
	}
	s.held.text = strings.Clone(s.held.text) // it is the tail of all that was drawn with it
}
