package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
)

// Starts sort after records, so that they can be listed without those.
var startPattern = regexp.MustCompile(`^(start-[0-9a-f]{16}-)(\d{10})$`)

// A Start is a node's start after a clean stop. Two copies of one data directory give theirs the same number.
type Start struct {
	Node   string
	Number uint64
	Nonce  uint64 // of the process
}

func startPrefix(node string) string {
	sum := sha256.Sum256([]byte(node)) // its ID need not be a valid name
	return fmt.Sprintf("start-%x-", sum[:8])
}

// ClaimStart stores a start, and returns the node's highest number. It has won unless another process
// has stored that start, or a later one. So only a node's last start needs to be kept.
func (a Archive) ClaimStart(ctx context.Context, s Start) (won bool, last uint64, err error) {
	prefix := startPrefix(s.Node)
	name := fmt.Sprintf("%s%010d", prefix, s.Number)
	payload := binary.BigEndian.AppendUint64(nil, s.Nonce)
	// The first look keeps it out of a directory that is not mounted. The second sees one that was unmounted meanwhile.
	if err := a.checkUsed(ctx); err != nil {
		return false, 0, err
	}
	err = a.put(ctx, name, payload)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return false, 0, err
	}
	stored, err := a.get(ctx, name)
	if err != nil && !errors.Is(err, errDamaged) {
		return false, 0, err
	}
	later, err := a.ListAfter(ctx, name)
	if err != nil {
		return false, 0, err
	}
	last = s.Number
	for _, other := range later {
		if match := startPattern.FindStringSubmatch(other); match != nil && match[1] == prefix {
			last = number(match[2], 10)
		}
	}
	return bytes.Equal(stored, payload) && last == s.Number, last, a.checkUsed(ctx)
}

func (a Archive) checkUsed(ctx context.Context) error {
	used, err := a.Used(ctx)
	if err == nil && !used {
		return fmt.Errorf("%s holds no archive", a)
	}
	return err
}

// staleStarts returns all but each member's last. With no members it keeps every node's last.
func staleStarts(names, members []string) (stale []string) {
	seen := map[string]bool{}
	for _, name := range slices.Backward(names) {
		match := startPattern.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		owns := func(node string) bool { return startPrefix(node) == match[1] }
		if seen[match[1]] || len(members) > 0 && !slices.ContainsFunc(members, owns) {
			stale = append(stale, name)
		}
		seen[match[1]] = true
	}
	return stale
}
