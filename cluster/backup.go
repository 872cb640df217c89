package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codec"
)

// A backup is backupMagic, the cluster's format as a byte, a header, the state's snapshot,
// and the SHA-256 of all that. Later formats may change only the header and the
// snapshot, so that any release can check any backup. Every header begins with the cluster's ID.
const backupMagic = "ticketd backup\n"

// Backup returns a backup that holds all that was committed before the call; see [Saved.Encode].
func (n *Node) Backup(ctx context.Context) (backup io.Reader, size int64, err error) {
	savedMS := n.config.Now().UnixMilli() // the state is no older than this
	if err := n.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	return n.saved(savedMS).encode()
}

// saved wraps this node's live state, for a backup.
func (r *replica) saved(savedMS int64) *Saved {
	identity := r.store.Identity()
	return &Saved{State: r.state, ClusterID: identity.Cluster, Node: nameOf(r.id), SavedMS: savedMS, predecessors: identity.Predecessors}
}

func (s *Saved) header(c *codec.Codec) {
	c.String(&s.ClusterID)
	codec.Slice(c, &s.predecessors, (*codec.Codec).String)
	c.String(&s.Node)
	c.Int(&s.SavedMS)
}

// Encode returns the state as a backup, which is encoded while it is read. It is
// also an io.Closer: close it to free its memory at once if you stop before its end.
func (s *Saved) Encode() (backup io.Reader, size int64) {
	backup, size, _ = s.encode() // only a running node's state can fail
	return backup, size
}

func (s *Saved) encode() (backup io.Reader, size int64, err error) {
	view := s.State.View()
	stateSize, err := view.WriteTo(io.Discard)
	if err != nil {
		return nil, 0, err
	}
	head := codec.Append(append([]byte(backupMagic), byte(view.Format())), func(c *codec.Codec) {
		s.header(c)
		c.Len(int(stateSize))
	})
	return newPipe(func(w io.Writer) error {
		sum := sha256.New()
		summed := io.MultiWriter(sum, w)
		_, err := summed.Write(head)
		if err == nil {
			_, err = view.WriteTo(summed)
		}
		if err == nil {
			_, err = w.Write(sum.Sum(nil))
		}
		return err
	}), int64(len(head)) + stateSize + sha256.Size, nil
}

// CheckBackup reads a backup of any format and returns it if it is whole.
func CheckBackup(backup io.Reader) ([]byte, error) {
	var whole bytes.Buffer
	if err := CopyBackup(&whole, backup); err != nil {
		return nil, err
	}
	return whole.Bytes(), nil
}

// CopyBackup is CheckBackup for a backup that is too large to hold. After an
// error, what it has written is of no use.
func CopyBackup(to io.Writer, backup io.Reader) error {
	body, err := openBackup(io.TeeReader(backup, to))
	if err != nil {
		return err
	}
	return body.check()
}

// ReadBackup loads a backup.
func ReadBackup(backup io.Reader) (*Saved, error) {
	body, err := openBackup(backup)
	if err != nil {
		return nil, err
	}
	s, err := loadBackup(body)
	// Damage explains any other error.
	if err := cmp.Or(body.check(), err); err != nil {
		return nil, err
	}
	return s, nil
}

func loadBackup(body io.Reader) (*Saved, error) {
	s := &Saved{State: fsm.New()}
	var format byte
	err := codec.ReadFrom(body, func(c *codec.Codec) {
		if c.Byte(&format); fsm.Format(format) > fsm.NewestFormat {
			c.Fail(fmt.Errorf("backup format %d is %w", format, fsm.ErrNewer))
		}
		s.header(c)
		c.Nested(s.State.Load)
		c.Require(s.State.Format() == fsm.Format(format) && s.ClusterID != "")
	})
	return s, store.BlameVersion(err)
}

// A backupBody reads what lies between a backup's magic and its checksum.
type backupBody struct {
	in  *bufio.Reader
	sum hash.Hash
	err error // the first from in, other than its end
}

func openBackup(backup io.Reader) (*backupBody, error) {
	var magic strings.Builder
	if _, err := io.CopyN(&magic, backup, int64(len(backupMagic))); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if magic.String() != backupMagic {
		return nil, errors.New("it is not a ticketd backup, or is damaged at its start; if it was compressed or encrypted, undo that first")
	}
	body := &backupBody{in: bufio.NewReaderSize(backup, 64<<10), sum: sha256.New()}
	body.sum.Write([]byte(backupMagic))
	return body, nil
}

func (b *backupBody) Read(p []byte) (int, error) {
	ahead, err := b.in.Peek(min(len(p)+sha256.Size, b.in.Size()))
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = cmp.Or(b.err, err)
	}
	if b.err != nil || len(ahead) <= sha256.Size {
		return 0, cmp.Or(b.err, err)
	}
	n := copy(p, ahead[:len(ahead)-sha256.Size])
	b.sum.Write(p[:n])
	return b.in.Discard(n)
}

// check reads the rest of the backup, and compares its checksum.
func (b *backupBody) check() error {
	if _, err := io.Copy(io.Discard, b); err != nil {
		return err
	}
	if stated, _ := b.in.Peek(sha256.Size); !bytes.Equal(stated, b.sum.Sum(nil)) {
		return errors.New("it is damaged or cut short, for its checksum is wrong; use another copy or an older backup")
	}
	return nil
}
