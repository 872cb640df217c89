// Package codefile keeps the file of an import, which is read more than once.
package codefile

import (
	"fmt"
	"io"
	"os"
)

// MaxBytes is the size of the largest file that an import takes.
const MaxBytes = 1 << 30

// ErrTooLarge refuses a file past MaxBytes.
var ErrTooLarge = fmt.Errorf("an import has at most %d GiB: split the file, or export only the column with the codes", MaxBytes>>30)

// A Stored file can be read any number of times, also at once.
type Stored struct {
	file *os.File
	size int64
	// leftover marks a temporary file that could not be removed while open, as on Windows.
	leftover bool
}

// Open opens the file at path. If that is a pipe, it stores what comes through.
func Open(path string) (*Stored, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Size() <= MaxBytes {
		return &Stored{file: file, size: info.Size()}, nil
	}
	defer file.Close()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory: name a file of codes", path)
	case info.Size() > MaxBytes:
		return nil, ErrTooLarge
	}
	return Store(file, "")
}

// Store copies r to a temporary file in dir, or in the system's directory if
// dir is empty. The file loses its name at once, so a crash leaves nothing behind.
func Store(r io.Reader, dir string) (*Stored, error) {
	file, err := os.CreateTemp(dir, "ticketd-import-")
	if err != nil {
		return nil, err
	}
	s := &Stored{file: file, leftover: os.Remove(file.Name()) != nil}
	s.size, err = io.Copy(file, io.LimitReader(r, MaxBytes+1))
	if err == nil && s.size > MaxBytes {
		err = ErrTooLarge
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Size returns the file's length in bytes.
func (s *Stored) Size() int64 { return s.size }

// Reader reads the file from its start.
func (s *Stored) Reader() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

// Close releases the file.
func (s *Stored) Close() error {
	err := s.file.Close()
	if s.leftover {
		os.Remove(s.file.Name())
	}
	return err
}
