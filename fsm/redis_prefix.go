package fsm

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ticketd/ticketd/internal/problem"
)

// A key of the Redis protocol is either a sequence's name, or a sequence's Redis prefix
// followed by one of its partitions. A key that came to mean another counter would
// start again, so no key can be read in two ways, and no prefix is ever changed or freed.

// A Counter is what counts on its own: a plain sequence, or one partition of a sequence.
type Counter struct {
	Name, Partition string
}

// A redisPrefix leads from keys to the partitions of a sequence.
type redisPrefix struct {
	text, sequence string
}

// redisPrefixes is sorted by text. None starts with another.
type redisPrefixes []redisPrefix

func (r redisPrefixes) search(text string) (at int, found bool) {
	return slices.BinarySearchFunc(r, text, func(p redisPrefix, text string) int { return strings.Compare(p.text, text) })
}

// of returns the prefix that a key starts with.
func (r redisPrefixes) of(key string) (redisPrefix, bool) {
	at, found := r.search(key)
	if !found {
		at--
	}
	if at < 0 || !strings.HasPrefix(key, r[at].text) {
		return redisPrefix{}, false
	}
	return r[at], true
}

func (p *PutSequence) checkRedisPrefix() error {
	switch prefix := p.RedisPrefix; {
	case prefix == "":
	case !p.Partitioned:
		return problem.New(problem.Invalid, "redis_prefix needs a partitioned sequence; the Redis key of any other is its name")
	case len(prefix) > maxNameLength || !utf8.ValidString(prefix) || strings.TrimSpace(prefix) != prefix ||
		strings.ContainsFunc(prefix, func(r rune) bool { return !unicode.IsPrint(r) }):
		return problem.New(problem.Invalid, "redis_prefix must be 1 to %d bytes of visible text with no space at either end, not %.140q", maxNameLength, prefix)
	case strings.Contains(prefix, "*"):
		return problem.New(problem.Invalid, "redis_prefix is the text that keys start with, and no pattern: leave the * out of %q", prefix)
	case p.Name != prefix && strings.HasPrefix(p.Name, prefix):
		return problem.New(problem.Conflict, "the name %q starts with the redis_prefix %q, so as a Redis key it would have two meanings; end the prefix with its separator, or pick another name", p.Name, prefix)
	}
	return nil
}

// checkRedisKeys refuses a definition that would give a key a second meaning.
// old is the sequence of that name, retired or not, or nil.
func (p *PutSequence) checkRedisKeys(t *txn, old *sequence) error {
	if old != nil && old.redisPrefix != "" {
		if !p.Partitioned || p.RedisPrefix != "" && p.RedisPrefix != old.redisPrefix {
			return problem.New(problem.Conflict, "the sequence %q is partitioned and has the redis_prefix %q, and these never change; give the same, or pick another name", p.Name, old.redisPrefix)
		}
		return nil
	}
	if taken, ok := t.redisPrefixes.of(p.Name); ok {
		return problem.New(problem.Conflict, "the name %q starts with %q, the redis_prefix of another sequence, so as a Redis key it means a partition of that one; pick another name", p.Name, taken.text)
	}
	if p.RedisPrefix == "" {
		return nil
	}
	return t.checkPrefixIsFree(redisPrefix{p.RedisPrefix, p.Name})
}

// checkPrefixIsFree does not name the sequence that has another prefix, since the
// caller's token may not reach it.
func (s *contents) checkPrefixIsFree(prefix redisPrefix) error {
	other, overlaps := s.redisPrefixes.of(prefix.text)
	if at, _ := s.redisPrefixes.search(prefix.text); !overlaps && at < len(s.redisPrefixes) {
		other = s.redisPrefixes[at]
		overlaps = strings.HasPrefix(other.text, prefix.text)
	}
	if overlaps {
		return problem.New(problem.Conflict, "the redis_prefix %q overlaps %q, which another sequence has for good, even if it is retired; pick another", prefix.text, other.text)
	}
	sequences := s.generators[Sequences]
	at, found := sequences.search(prefix.text)
	if found && prefix.text == prefix.sequence {
		at++ // the prefix alone names no partition
	}
	if at < len(sequences.sorted) {
		if name := sequences.sorted[at].base().name; strings.HasPrefix(name, prefix.text) {
			return problem.New(problem.Conflict, "the redis_prefix %q overlaps the name of the sequence %q, which is a Redis key for good, even if it is retired; pick another", prefix.text, name)
		}
	}
	return nil
}

// setRedisPrefix gives seq a prefix that checkRedisKeys has accepted, or none.
func (s *contents) setRedisPrefix(seq *sequence, text string) {
	if text == "" || text == seq.redisPrefix {
		return
	}
	// Nothing more is granted until the archive knows the prefix, or a restore would free it.
	seq.redisPrefix, seq.recorded = text, 0
	if at, found := s.redisPrefixes.search(text); !found {
		s.redisPrefixes = slices.Insert(s.redisPrefixes, at, redisPrefix{text, seq.name})
	}
}

// indexRedisPrefixes finds the prefixes of sequences that have been loaded.
func (s *contents) indexRedisPrefixes() error {
	var prefixes redisPrefixes
	for _, g := range s.generators[Sequences].sorted {
		if seq := g.(*sequence); seq.redisPrefix != "" {
			prefixes = append(prefixes, redisPrefix{seq.redisPrefix, seq.name})
		}
	}
	slices.SortFunc(prefixes, func(a, b redisPrefix) int { return strings.Compare(a.text, b.text) })
	s.redisPrefixes = nil
	for _, prefix := range prefixes {
		if err := s.checkPrefixIsFree(prefix); err != nil {
			return fmt.Errorf("%s/%s: %w", Sequences, prefix.sequence, err)
		}
		s.redisPrefixes = append(s.redisPrefixes, prefix)
	}
	return nil
}

// RedisCounter returns the counter that a key means. What this node's copy knows of a
// key is true for good. A key that it does not know is returned as a sequence's name.
func (s *State) RedisCounter(key string) (counter Counter, known bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if prefix, ok := s.redisPrefixes.of(key); ok && key != prefix.text {
		return Counter{prefix.sequence, key[len(prefix.text):]}, true
	}
	return Counter{Name: key}, s.generators[Sequences].byName[key] != nil
}
