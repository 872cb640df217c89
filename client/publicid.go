package client

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/ticketd/ticketd/id/publicid"
)

// PublicIDs encrypts and decrypts IDs under the key of one generator. See
// package [publicid] for what a public ID is.
type PublicIDs struct {
	client     *Client
	kind, name string
}

// SequencePublicIDs returns the public IDs of a sequence.
func (c *Client) SequencePublicIDs(name string) PublicIDs { return PublicIDs{c, "sequences", name} }

// SnowflakePublicIDs returns the public IDs of a snowflake.
func (c *Client) SnowflakePublicIDs(name string) PublicIDs { return PublicIDs{c, "snowflakes", name} }

// Encrypt asks the cluster for the public ID of each of ids, 10,000 at most.
func (p PublicIDs) Encrypt(ctx context.Context, ids ...int64) ([]string, error) {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return p.convert(ctx, "encrypt", "ids", "public_ids", texts)
}

// Decrypt asks the cluster for the ID behind each of publicIDs, 10,000 at most.
// If one of them stands for no ID, the error is [ErrInvalid].
func (p PublicIDs) Decrypt(ctx context.Context, publicIDs ...string) ([]int64, error) {
	texts, err := p.convert(ctx, "decrypt", "public_ids", "ids", publicIDs)
	if err != nil {
		return nil, err
	}
	return parseIDs(texts)
}

func (p PublicIDs) convert(ctx context.Context, action, from, to string, values []string) ([]string, error) {
	if len(values) == 0 {
		return nil, nil
	}
	reply, err := call[map[string][]string](ctx, p.client, post(map[string][]string{from: values}, p.kind, p.name, action))
	if err == nil && len(reply[to]) != len(values) {
		return nil, fmt.Errorf("the reply has %d values, not %d", len(reply[to]), len(values))
	}
	return reply[to], err
}

// Cipher fetches the generator's key, which takes an admin's token, and returns
// a cipher that works in this process. The key never changes.
func (p PublicIDs) Cipher(ctx context.Context) (*publicid.Cipher, error) {
	reply, err := call[struct{ Key string }](ctx, p.client, get(p.kind, p.name, "key"))
	if err != nil {
		return nil, err
	}
	key, err := hex.DecodeString(reply.Key)
	if err != nil {
		return nil, fmt.Errorf("the reply holds a bad key: %w", err)
	}
	return publicid.New(key)
}
