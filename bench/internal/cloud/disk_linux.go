package cloud

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Disk makes each fsync and fdatasync of some processes wait before the kernel carries it out.
//
// One thread of this process has a seccomp filter, which every process that it starts inherits. The kernel stops
// such a process at each sync, tells this one, and goes on when it is answered; see seccomp_unotify(2).
// Other system calls run as usual, and no privilege is needed.
type Disk struct {
	delay   time.Duration
	notices *os.File
	starts  chan func()
}

// NewDisk returns a disk whose syncs each take so much longer. It needs Linux 5.5.
func NewDisk(delay time.Duration) (*Disk, error) {
	d := &Disk{delay: delay, starts: make(chan func())}
	go func() {
		runtime.LockOSThread() // for good: the thread ends with this goroutine, and its filter with it
		for start := range d.starts {
			start()
		}
	}()
	var err error
	d.Run(func() { d.notices, err = filterSyncs() })
	if err != nil {
		close(d.starts)
		return nil, fmt.Errorf("this kernel cannot delay syncs through seccomp: %w", err)
	}
	go d.serve()
	return d, nil
}

// Run calls start, and any process which that starts has the slow disk.
func (d *Disk) Run(start func()) {
	done := make(chan struct{})
	d.starts <- func() {
		start()
		close(done)
	}
	<-done
}

// Close comes after the processes have ended. Their syncs would fail from here on.
func (d *Disk) Close() error {
	close(d.starts)
	return d.notices.Close()
}

// filterSyncs puts the filter on the calling thread, and returns the file on which syncs are announced.
func filterSyncs() (*os.File, error) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 0}, // the number of the system call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	// Without SPEC_ALLOW, some kernels slow all of a filtered process down, to guard against speculation.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return nil, errno
	}
	if err := unix.SetNonblock(int(fd), true); err != nil {
		return nil, errors.Join(err, unix.Close(int(fd)))
	}
	return os.NewFile(fd, "syncs"), nil
}

// These are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notice struct {
		id uint64
		_  [72]byte // the process, and its call
	}
	answer struct {
		id    uint64
		_     [12]byte // the result, for a call that is not to go on
		flags uint32
	}
)

// serve takes each announcement of a sync, until the disk is closed.
func (d *Disk) serve() {
	notices, _ := d.notices.SyscallConn() // it fails only for a nil file
	_ = notices.Read(func(fd uintptr) (done bool) {
		for hasNotice(fd) {
			var n notice
			_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n)))
			if errno == 0 { // otherwise the process has ended, or will ask again
				go d.release(n.id, time.Now().Add(d.delay))
			}
		}
		return false
	})
}

// hasNotice is asked first, because to receive one would block.
func hasNotice(fd uintptr) bool {
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		_, err := unix.Poll(polled, 0)
		if !errors.Is(err, unix.EINTR) {
			return polled[0].Revents&unix.POLLIN != 0
		}
	}
}

// release lets a sync go on when it is due. If it cannot tell the time, it fails every sync, so that no figure is too good.
func (d *Disk) release(id uint64, due time.Time) {
	alarm, err := newAlarm()
	if err == nil {
		err = errors.Join(alarm.sleepUntil(due), alarm.Close())
	}
	if err != nil {
		d.notices.Close()
		return
	}
	notices, _ := d.notices.SyscallConn()
	_ = notices.Control(func(fd uintptr) {
		a := answer{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		for errno := unix.EINTR; errno == unix.EINTR; { // any other error means that the process has ended
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&a)))
		}
	})
}
