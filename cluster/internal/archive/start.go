package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
)

// A Start is a node's start after a clean stop. Two copies of one data directory give theirs the same number.
type Start struct {
	Node   string
	Number uint64
	Nonce  uint64 // of the process
}

// ClaimStart stores a start, and reports whether no other process has stored that one first.
func (a Archive) ClaimStart(ctx context.Context, s Start) (won bool, err error) {
	node := sha256.Sum256([]byte(s.Node)) // its ID need not be a valid name
	name := fmt.Sprintf("boot-%x-%010d", node[:8], s.Number)
	payload := binary.BigEndian.AppendUint64(nil, s.Nonce)
	// The first look keeps it out of a directory that is not mounted. The second sees one that was unmounted meanwhile.
	if err := a.checkUsed(ctx); err != nil {
		return false, err
	}
	err = a.put(ctx, name, payload)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	stored, err := a.get(ctx, name)
	if err != nil && !errors.Is(err, errDamaged) {
		return false, err
	}
	return bytes.Equal(stored, payload), a.checkUsed(ctx)
}

func (a Archive) checkUsed(ctx context.Context) error {
	used, err := a.Used(ctx)
	if err == nil && !used {
		return fmt.Errorf("%s holds no archive", a)
	}
	return err
}
