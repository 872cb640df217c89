package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codec"
)

// A backup is backupMagic, the cluster's format as a byte, a header, the state's snapshot,
// and the SHA-256 of all that. Later formats may change only the header and the
// snapshot, so that any release can check any backup.
const backupMagic = "ticketd backup\n"

// Backup returns a backup that holds all that was committed before the call.
func (n *Node) Backup(ctx context.Context) (backup io.Reader, size int64, err error) {
	savedMS := n.config.Now().UnixMilli() // the state is no older than this
	if err := n.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	identity := n.store.Identity()
	saved := Saved{State: n.state, ClusterID: identity.Cluster, Node: nameOf(n.id), SavedMS: savedMS, predecessors: identity.Predecessors}
	backup, size = saved.Encode()
	return backup, size, nil
}

func (s *Saved) header(c *codec.Codec) {
	c.String(&s.ClusterID)
	codec.Slice(c, &s.predecessors, (*codec.Codec).String)
	c.String(&s.Node)
	c.Int(&s.SavedMS)
}

// Encode returns the state as a backup.
func (s *Saved) Encode() (backup io.Reader, size int64) {
	state, _ := s.State.Snapshot()
	// A snapshot starts with its format.
	head := codec.Append(append([]byte(backupMagic), state[0]), func(c *codec.Codec) {
		s.header(c)
		c.Len(len(state))
	})
	sum := sha256.New()
	sum.Write(head)
	sum.Write(state)
	backup = io.MultiReader(bytes.NewReader(head), bytes.NewReader(state), bytes.NewReader(sum.Sum(nil)))
	return backup, int64(len(head) + len(state) + sha256.Size)
}

// CheckBackup reads a backup of any format and returns it if it is whole.
func CheckBackup(backup io.Reader) ([]byte, error) {
	var whole bytes.Buffer
	if _, err := io.CopyN(&whole, backup, int64(len(backupMagic))); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if whole.String() != backupMagic {
		return nil, errors.New("it is not a ticketd backup, or is damaged at its start; if it was compressed or encrypted, undo that first")
	}
	if _, err := whole.ReadFrom(backup); err != nil {
		return nil, err
	}
	data, end := whole.Bytes(), whole.Len()-sha256.Size
	if end <= len(backupMagic) || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, errors.New("it is damaged or cut short, for its checksum is wrong; use another copy or an older backup")
	}
	return data, nil
}

// ReadBackup loads a backup.
func ReadBackup(backup io.Reader) (*Saved, error) {
	data, err := CheckBackup(backup)
	if err != nil {
		return nil, err
	}
	data = data[len(backupMagic) : len(data)-sha256.Size]
	if fsm.Format(data[0]) > fsm.NewestFormat {
		return nil, fmt.Errorf("backup format %d is %w", data[0], fsm.ErrNewer)
	}
	s := &Saved{State: fsm.New()}
	var state []byte
	err = codec.Read(data[1:], func(c *codec.Codec) {
		s.header(c)
		c.View(&state)
		c.Require(len(state) > 0 && state[0] == data[0] && s.ClusterID != "")
	})
	if err == nil {
		err = s.State.Restore(state)
	}
	if err != nil {
		return nil, store.BlameVersion(err)
	}
	return s, nil
}
