package restore

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"regexp"
	"strings"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codec"
)

// A backup is backupMagic, the cluster's format as a byte, a header, the state's snapshot,
// and the SHA-256 of all that. Later formats may change only the header and the
// snapshot, so that any release can check any backup. Every header begins with the cluster's ID.
const backupMagic = "ticketd backup\n"

// sinceProgress is the first format whose header says how far each generator had come.
const sinceProgress fsm.Format = 3

var (
	errNoBackup = errors.New("it is not a ticketd backup, or is damaged at its start; if it was compressed or encrypted, undo that first")
	errChecksum = errors.New("it is damaged or cut short, for its checksum is wrong; use another copy or an older backup")

	clusterIDPattern = regexp.MustCompile(`^[0-9a-z-]{1,100}$`)
)

// IsDamage reports whether a backup could be read, and turned out not to be whole.
func IsDamage(err error) bool { return errors.Is(err, errNoBackup) || errors.Is(err, errChecksum) }

// header codes all that comes between the magic and the snapshot.
func (s *Saved) header(c *codec.Codec, format *fsm.Format, progress *fsm.Progress) {
	c.Byte((*byte)(format))
	c.String(&s.ClusterID)
	if *format > fsm.NewestFormat {
		c.Fail(fmt.Errorf("backup format %d is %w", *format, fsm.ErrNewer))
	}
	codec.Slice(c, &s.Predecessors, (*codec.Codec).String)
	c.String(&s.Node)
	c.Int(&s.SavedMS)
	if *format >= sinceProgress {
		progress.Fields(c)
	}
}

// Encode returns a backup of the state as it is now, which is encoded while it is read. The caller must close it.
func (s *Saved) Encode() (backup io.ReadCloser, size int64, err error) {
	return s.EncodeView(s.State.View())
}

// EncodeView is Encode for a view that has been taken of the state.
func (s *Saved) EncodeView(view *fsm.View) (backup io.ReadCloser, size int64, err error) {
	stateSize, err := view.WriteTo(io.Discard)
	if err != nil {
		return nil, 0, err
	}
	format, progress := view.Format(), view.Progress()
	head := codec.Append([]byte(backupMagic), func(c *codec.Codec) {
		s.header(c, &format, &progress)
		c.Len(int(stateSize))
	})
	backup, pipe := io.Pipe()
	go func() { pipe.CloseWithError(writeBackup(pipe, head, view)) }()
	return backup, int64(len(head)) + stateSize + sha256.Size, nil
}

func writeBackup(w io.Writer, head []byte, view *fsm.View) error {
	sum := sha256.New()
	summed := io.MultiWriter(sum, w)
	if _, err := summed.Write(head); err != nil {
		return err
	}
	if _, err := view.WriteTo(summed); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// ReadBackup loads a backup.
func ReadBackup(backup io.Reader) (*Saved, error) {
	body, err := openBackup(backup)
	if err != nil {
		return nil, err
	}
	s := &Saved{State: fsm.New()}
	err = codec.ReadFrom(body, func(c *codec.Codec) {
		var format fsm.Format
		s.header(c, &format, new(fsm.Progress))
		c.Nested(s.State.Load)
		c.Require(s.State.Format() == format && s.ClusterID != "")
	})
	// Damage explains any other error.
	if err := cmp.Or(body.check(), store.BlameVersion(err)); err != nil {
		return nil, err
	}
	return s, nil
}

// CopyBackup copies a backup of any format, and checks that it is whole. After an error, what it has written is of no use.
func CopyBackup(to io.Writer, backup io.Reader) error {
	body, err := openBackup(io.TeeReader(backup, to))
	if err != nil {
		return err
	}
	return body.check()
}

// A Head is what the start of a backup says.
type Head struct {
	ClusterID string // empty if the file does not begin as a backup does
	format    fsm.Format
	progress  fsm.Progress // zero in a later format than this release knows; before format 3, the index alone
}

// Ahead says in what this backup has come further than another of its cluster, or returns "" if it has not.
func (h Head) Ahead(other Head) string {
	switch {
	case h.format > other.format: // a cluster's format only rises
		return fmt.Sprintf("it has format %d, against %d", h.format, other.format)
	case other.format > fsm.NewestFormat:
		return ""
	}
	return h.progress.Ahead(other.progress)
}

// ReadHead reads only the start of a backup of any format, and checks no more.
func ReadHead(backup io.Reader) (Head, error) {
	body, err := openBackup(backup)
	if IsDamage(err) {
		return Head{}, nil
	} else if err != nil {
		return Head{}, err
	}
	var s Saved
	var head Head
	// It stops short of the end, so the codec's error says nothing.
	_ = codec.ReadFrom(body, func(c *codec.Codec) {
		s.header(c, &head.format, &head.progress)
		c.Len(0)
		head.progress.Index = fsm.SnapshotIndex(c)
	})
	if clusterIDPattern.MatchString(s.ClusterID) {
		head.ClusterID = s.ClusterID
	}
	return head, body.err
}

// A backupBody reads what lies between a backup's magic and its checksum.
type backupBody struct {
	in  *bufio.Reader
	sum hash.Hash
	err error // the first from in, other than its end
}

func openBackup(backup io.Reader) (*backupBody, error) {
	var magic strings.Builder
	_, err := io.CopyN(&magic, backup, int64(len(backupMagic)))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if magic.String() != backupMagic {
		return nil, errNoBackup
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
	stated, _ := b.in.Peek(sha256.Size)
	if !bytes.Equal(stated, b.sum.Sum(nil)) {
		return errChecksum
	}
	return nil
}
