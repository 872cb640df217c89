package hosts

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/ticketd/ticketd/internal/launch"
)

const (
	subnet   = "10.74.0."
	diskSize = "192M"
)

// namespace is a network namespace with a small disk, joined to the others by
// a bridge inside the sandbox. Nothing here needs undoing: see RunSandboxed.
type namespace struct{ local }

// Command uses nsenter and not `ip netns exec`, which would copy the mounts and
// so keep another host's disk alive through its power cut.
func (n namespace) Command(script string) *exec.Cmd {
	return launch.Detached("nsenter", "--net="+n.file("net"), "sh", "-c", script)
}

func (n namespace) file(name string) string { return filepath.Join(n.place.Dir, name) }

// CutPower shuts the file system down without flushing it, then mounts what had reached the device.
func (n namespace) CutPower() error {
	if err := shutDownExt4(n.place.Disk); err != nil {
		return err
	}
	_, err := Run(local{}, "umount "+Quote(n.place.Disk)+"\n"+n.mountImage())
	return err
}

func (n namespace) Freeze() error { return freeze(n.place.Disk) }

func (n namespace) Thaw() error { return thaw(n.place.Disk) }

func (n namespace) mountImage() string {
	return "mount -t ext4 -o loop,noatime " + Quote(n.file("image"), n.place.Disk)
}

func openNamespaces(set *Set, options Options) error {
	root, err := furnishSandbox()
	if err != nil {
		return err
	}
	if _, err := Run(local{}, `ip link set lo up
		ip link add name hub type bridge
		ip addr add `+subnet+`254/24 dev hub
		ip link set hub up`); err != nil {
		return err
	}
	for i := range options.Count {
		place, err := makePlace(root, i, fmt.Sprint(subnet, i+1), defaultPort, options.Binaries)
		if err != nil {
			return err
		}
		host := namespace{local{place}}
		if err := host.connect(fmt.Sprint("veth", i+1)); err != nil {
			return err
		}
		if err := host.mountDisk(options.Needs&(Power|Freeze) != 0); err != nil {
			return err
		}
		set.Hosts = append(set.Hosts, host)
	}
	return nil
}

func (n namespace) connect(link string) error {
	if _, err := Run(local{}, fmt.Sprintf(`touch %[1]s
		unshare --net=%[1]s true
		ip link add name %[2]s type veth peer name eth0 netns %[1]s
		ip link set %[2]s master hub up`, Quote(n.file("net")), link)); err != nil {
		return err
	}
	_, err := Run(n, `ip link set lo up
		ip addr add `+n.place.IP+`/24 dev eth0
		ip link set eth0 up`)
	return err
}

// mountDisk mounts a small tmpfs or, if it must be able to lose power or freeze, ext4 on a loop device.
func (n namespace) mountDisk(ext4 bool) error {
	script := "mount -t tmpfs -o size=" + diskSize + " disk " + Quote(n.place.Disk)
	if ext4 {
		script = fmt.Sprintf("truncate -s %s %[2]s\nmkfs.ext4 -q -b 4096 -m 0 %[2]s\n%s", diskSize, Quote(n.file("image")), n.mountImage())
	}
	_, err := Run(local{}, script)
	return err
}
