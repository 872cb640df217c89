package service

import (
	"context"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/publicid"
)

// Key returns the key behind the public IDs of a sequence or a snowflake.
func (a Admin) Key(ctx context.Context, kind fsm.Kind) ([]byte, error) { return a.key(ctx, kind) }

func (g generator) key(ctx context.Context, kind fsm.Kind) ([]byte, error) {
	if kind == fsm.Snowflakes {
		info, err := Reader{g}.Snowflake(ctx)
		return info.Key[:], err
	}
	info, err := Reader{g}.Sequence(ctx, "")
	return info.Key[:], err
}

// Cipher returns the cipher of a sequence or a snowflake, retired or not. Its key
// never changes, so a node asks for it once.
func (i Issuer) Cipher(ctx context.Context, kind fsm.Kind) (*publicid.Cipher, error) {
	if err := i.s.guard.Confirm(ctx, i.token); err != nil {
		return nil, err
	}
	path := [2]string{string(kind), i.name}
	if cipher, ok := i.s.ciphers.Load(path); ok {
		return cipher.(*publicid.Cipher), nil
	}
	key, err := i.key(ctx, kind)
	if err != nil {
		return nil, err
	}
	cipher, err := publicid.New(key)
	if err == nil {
		i.s.ciphers.Store(path, cipher)
	}
	return cipher, err
}
