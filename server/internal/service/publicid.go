package service

import (
	"context"
	"sync"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/publicid"
)

// PublicIDs holds the ciphers of sequences and snowflakes. A generator's key
// never changes, so a node asks for it once, and needs no quorum after that.
type PublicIDs struct {
	node Node

	mu      sync.RWMutex
	ciphers map[generatorName]*publicid.Cipher // at most one for each generator
}

type generatorName struct {
	kind fsm.Kind
	name string
}

// NewPublicIDs returns a holder of no ciphers.
func NewPublicIDs(node Node) *PublicIDs {
	return &PublicIDs{node: node, ciphers: map[generatorName]*publicid.Cipher{}}
}

// Key asks the leader for the key of a sequence or a snowflake.
func (p *PublicIDs) Key(ctx context.Context, kind fsm.Kind, name string) ([]byte, error) {
	if kind == fsm.Snowflakes {
		get := &fsm.GetSnowflake{Name: name}
		err := p.node.Do(ctx, get)
		return get.Info.Key[:], err
	}
	get := &fsm.GetSequence{Name: name}
	err := p.node.Do(ctx, get)
	return get.Info.Key[:], err
}

// Cipher returns the cipher of a sequence or a snowflake, retired or not.
func (p *PublicIDs) Cipher(ctx context.Context, kind fsm.Kind, name string) (*publicid.Cipher, error) {
	p.mu.RLock()
	cipher := p.ciphers[generatorName{kind, name}]
	p.mu.RUnlock()
	if cipher != nil {
		return cipher, nil
	}
	key, err := p.Key(ctx, kind, name)
	if err == nil {
		cipher, err = publicid.New(key)
	}
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ciphers[generatorName{kind, name}] = cipher
	return cipher, nil
}
