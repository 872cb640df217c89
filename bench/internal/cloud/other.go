//go:build !linux

package cloud

import (
	"errors"
	"io"
	"time"
)

var errNeedsLinux = errors.New("only Linux can imitate a cloud")

// A Disk cannot be made on this system.
type Disk struct{ io.Closer }

// NewDisk fails.
func NewDisk(time.Duration) (*Disk, error) { return nil, errNeedsLinux }

// Run is never reached.
func (*Disk) Run(func()) {}

type alarm struct{ io.Closer }

func newAlarm() (*alarm, error)           { return nil, errNeedsLinux }
func (*alarm) sleepUntil(time.Time) error { return errNeedsLinux }
