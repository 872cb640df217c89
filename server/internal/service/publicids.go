package service

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/publicid"
	"github.com/ticketd/ticketd/internal/problem"
)

// A KeyQuery asks for the key of a sequence or a snowflake.
type KeyQuery struct {
	Kind fsm.Kind
}

// A Key is the secret behind a generator's public IDs.
type Key struct {
	Key string `json:"key"` // AES-256 in hex, for FF1 with an empty tweak.
}

// Key returns the key behind the public IDs of a sequence or a snowflake.
func (a Admin) Key(ctx context.Context, query KeyQuery) (Key, error) {
	key, err := a.key(ctx, query.Kind)
	return Key{hex.EncodeToString(key)}, err
}

func (g generator) key(ctx context.Context, kind fsm.Kind) ([]byte, error) {
	if kind == fsm.Snowflakes {
		info, err := g.snowflakeInfo(ctx)
		return info.Key[:], err
	}
	info, err := g.sequenceInfo(ctx, "")
	return info.Key[:], err
}

// PlainIDs are IDs of a sequence or a snowflake.
type PlainIDs struct {
	Kind fsm.Kind `json:"-"`
	IDs  []int64  `json:"ids,string" max:"10000" required:"true"` //nolint:staticcheck // the binder reads this tag
}

// PublicIDs hide the order of the IDs that they stand for. As text, there is one a line.
type PublicIDs struct {
	Kind      fsm.Kind `json:"-"`
	PublicIDs []string `json:"public_ids" max:"10000" required:"true"`
}

// Lines returns the reply as text.
func (p PublicIDs) Lines() []string { return p.PublicIDs }

// Encrypt turns IDs, none of which is negative, into public IDs.
func (i Issuer) Encrypt(ctx context.Context, plain PlainIDs) (PublicIDs, error) {
	cipher, err := i.cipher(ctx, plain.Kind)
	if err != nil {
		return PublicIDs{}, err
	}
	var text []byte
	return PublicIDs{PublicIDs: viewAll(plain.IDs, func(id int64) string {
		text, _ = cipher.Append(text[:0], id)
		return string(text)
	})}, nil
}

// Decrypt turns public IDs back into IDs.
func (i Issuer) Decrypt(ctx context.Context, public PublicIDs) (IDs, error) {
	cipher, err := i.cipher(ctx, public.Kind)
	if err != nil {
		return IDs{}, err
	}
	ids := make([]string, len(public.PublicIDs))
	for at, text := range public.PublicIDs {
		id, err := cipher.Decrypt(strings.TrimSpace(text))
		if err != nil {
			return IDs{}, problem.New(problem.Invalid, "public_ids: %v", err)
		}
		ids[at] = strconv.FormatInt(id, 10)
	}
	return IDs{IDs: ids}, nil
}

// A keyedCipher is a cipher beside the key that it was made from.
type keyedCipher struct {
	key    []byte
	cipher *publicid.Cipher
}

// cipher returns the cipher of a sequence or a snowflake, retired or not. A node asks for the key each time until
// the generator has issued: it could be deleted, removed and created with another key while this node is cut off.
func (i Issuer) cipher(ctx context.Context, kind fsm.Kind) (*publicid.Cipher, error) {
	if err := i.caller.Confirm(ctx); err != nil {
		return nil, err
	}
	path := [2]string{string(kind), i.name}
	stored, _ := i.s.ciphers.Load(path)
	if known, ok := stored.(keyedCipher); ok && i.s.config.Log.State().KeepsKey(kind, i.name, known.key) {
		return known.cipher, nil
	}
	key, err := i.key(ctx, kind)
	if err != nil {
		return nil, err
	}
	cipher, err := publicid.New(key)
	if err == nil {
		i.s.ciphers.Store(path, keyedCipher{key, cipher})
	}
	return cipher, err
}
