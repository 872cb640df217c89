package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// tempPrefix marks a file that is being written. No object's name has a '_'.
	tempPrefix = ".ticketd_partial_"
	// A temporary file that has not grown for staleAfter was left by a crash.
	staleAfter = time.Hour
	// maxCalls bounds a directory's calls in progress, open readers included, and so
	// the threads that a hung file system can hold.
	maxCalls = 64
)

// ErrNoDirectory says that a store's directory does not exist. It is never created: one that
// appeared because of a typing error, or in place of a mount, would lie on the node's own disk.
var ErrNoDirectory = errors.New("the directory does not exist")

// A directory keeps each object in a file. A system call cannot be interrupted, and
// on NFS it can hang for ever, so all are made by goroutines that the caller can
// abandon. Content passes through a pipe, which keeps an abandoned goroutine away
// from the caller's readers and buffers.
type directory struct {
	path    string
	calls   chan struct{} // one element for each call in progress
	sweptAt atomic.Int64  // in Unix seconds
}

func newDirectory(path string) *directory {
	return &directory{path: path, calls: make(chan struct{}, maxCalls)}
}

func (d *directory) String() string { return d.path }

func (d *directory) ListAfter(ctx context.Context, after string) ([]string, error) {
	var names []string
	err := d.run(ctx, func() error {
		entries, err := os.ReadDir(d.path) // sorted
		for _, entry := range entries {
			name := entry.Name()
			// If a link cannot be followed it is listed, so that Get tells why.
			if name > after && validName(name) && (entry.Type().IsRegular() || !errors.Is(d.find(name), fs.ErrNotExist)) {
				names = append(names, name)
			}
		}
		return d.blameDirectory(err)
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

func (d *directory) Has(ctx context.Context, names ...string) ([]bool, error) {
	found := make([]bool, len(names))
	err := d.run(ctx, func() error {
		opened, err := os.OpenRoot(d.path)
		if err != nil {
			return d.blameDirectory(err)
		}
		defer opened.Close()
		for i, name := range names {
			_, err := opened.Lstat(name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			found[i] = err == nil
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (d *directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(d.gaveUp(ctx)) })
	opened := make(chan error, 1)
	err := d.start(ctx, func() {
		defer stop()
		file, err := d.open(name)
		opened <- err
		if err == nil {
			defer file.Close()
			w.CloseWithError(copyThrough(w, file))
		}
	})
	if err == nil {
		err = d.await(ctx, opened)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

const copyBytes = 32 << 10

// copyBuffers are reused, because a restore reads a great many objects that are far smaller than one.
var copyBuffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}

func copyThrough(w *io.PipeWriter, file io.Reader) error {
	buffer := copyBuffers.Get().(*[copyBytes]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(w, struct{ io.Reader }{file}, buffer[:]) // a file's own WriteTo would make a buffer
	return err
}

func (d *directory) Create(ctx context.Context, name string, content io.Reader, size int64) error {
	if err := checkName(name); err != nil {
		return err
	}
	r, w := io.Pipe()
	defer context.AfterFunc(ctx, func() { r.CloseWithError(d.gaveUp(ctx)) })()
	done := make(chan error, 1)
	err := d.start(ctx, func() {
		err := d.create(ctx, name, r)
		r.CloseWithError(err)
		done <- err
	})
	if err != nil {
		return err
	}
	read, err := io.Copy(w, content)
	if err == nil {
		err = checkSize(read, size)
	}
	w.CloseWithError(err)
	stored := d.await(ctx, done)
	if err != nil {
		return fmt.Errorf("storing %s: %w", name, err)
	}
	return stored
}

func (d *directory) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return d.run(ctx, func() error {
		err := d.find(name)
		if err == nil {
			err = os.Remove(filepath.Join(d.path, name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// run calls work in a goroutine, and waits until it returns or ctx ends.
func (d *directory) run(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	if err := d.start(ctx, func() { done <- work() }); err != nil {
		return err
	}
	return d.await(ctx, done)
}

// start calls work in a goroutine, once fewer than maxCalls are in progress.
func (d *directory) start(ctx context.Context, work func()) error {
	if ctx.Err() != nil {
		return d.gaveUp(ctx)
	}
	select {
	case d.calls <- struct{}{}:
	case <-ctx.Done():
		return d.gaveUp(ctx)
	}
	go func() {
		defer func() { <-d.calls }()
		work()
	}()
	return nil
}

func (d *directory) await(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return d.gaveUp(ctx)
	}
}

func (d *directory) gaveUp(ctx context.Context) error {
	return fmt.Errorf("waiting for %s: %w", d.path, ctx.Err())
}

// find fails with fs.ErrNotExist unless name is a regular file, or a link to one.
func (d *directory) find(name string) error {
	path := filepath.Join(d.path, name)
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: %w", path, fs.ErrNotExist)
	}
	return d.blameDirectory(err)
}

// blameDirectory keeps a missing directory from passing for a missing object.
func (d *directory) blameDirectory(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, dirErr := os.Stat(d.path); errors.Is(dirErr, fs.ErrNotExist) {
			return fmt.Errorf("%w: %q; mount or create it, or correct the path", ErrNoDirectory, d.path)
		}
	}
	return err
}

func (d *directory) open(name string) (*os.File, error) {
	if err := d.find(name); err != nil {
		return nil, err
	}
	return os.Open(filepath.Join(d.path, name))
}

func (d *directory) create(ctx context.Context, name string, content io.Reader) error {
	d.sweep()
	temp, err := os.CreateTemp(d.path, tempPrefix) // with mode 0600
	if err != nil {
		return d.blameDirectory(err)
	}
	defer os.Remove(temp.Name())
	d.share(temp)
	_, err = io.Copy(temp, content)
	if err == nil {
		err = temp.Sync()
	}
	if err := errors.Join(err, temp.Close(), ctx.Err()); err != nil {
		return err
	}
	// Unlike a rename, a link fails if the name is taken.
	err = os.Link(temp.Name(), filepath.Join(d.path, name))
	if errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w: its file system has no hard links: %w", ErrUnfit, err)
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Whoever took the name may not have synced yet, and the caller may rely on that object.
	if err := syncDir(d.path); err != nil {
		return err
	}
	return err
}

// share lets every node read a new file. Nodes that run as different users write to the
// directory through its group, and a command that root runs must not leave a file of root's.
func (d *directory) share(file *os.File) {
	info, err := os.Stat(d.path)
	if err != nil {
		return
	}
	// NFS may forbid these changes. The nodes then find that they cannot read the archive, and say so.
	owner := info.Sys().(*syscall.Stat_t)
	if os.Geteuid() == 0 {
		_ = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	if groupWrites := info.Mode()&0o020 != 0; groupWrites && file.Chown(-1, int(owner.Gid)) == nil {
		_ = file.Chmod(0o640)
	}
}

// sweep removes stale temporary files, at most once in staleAfter. They only waste
// space, so a failure can wait for the next time.
func (d *directory) sweep() {
	if time.Since(time.Unix(d.sweptAt.Load(), 0)) < staleAfter {
		return
	}
	d.sweptAt.Store(time.Now().Unix())
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleAfter {
			_ = os.Remove(filepath.Join(d.path, entry.Name()))
		}
	}
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// LiesIn reports whether a store is the directory dir, or one within it. It sees through links.
func LiesIn(ctx context.Context, s Store, dir string) (bool, error) {
	d, isDirectory := s.(*directory)
	if !isDirectory {
		return false, nil
	}
	var within bool
	err := d.run(ctx, func() error {
		outer, err := os.Stat(dir)
		if err != nil {
			return err
		}
		path, err := filepath.EvalSymlinks(d.path)
		if err != nil {
			path = d.path
		}
		for ; !within && path != filepath.Dir(path); path = filepath.Dir(path) {
			info, err := os.Stat(path)
			within = err == nil && os.SameFile(info, outer)
		}
		return nil
	})
	return err == nil && within, err
}
