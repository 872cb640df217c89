package hosts

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ticketd/ticketd/internal/launch"
)

// remote is a Linux machine on which ssh logs in as root, or as a user who may sudo.
type remote struct {
	place Place
	ssh   []string // the arguments that come before the command
}

func (r remote) Place() Place { return r.place }

func (r remote) Command(script string) *exec.Cmd {
	asRoot := `exec $([ "$(id -u)" = 0 ] || echo sudo -n) sh -c ` + Quote(script)
	return launch.Detached("ssh", append(slices.Clone(r.ssh), asRoot)...)
}

func (r remote) Signal(pid int, signal syscall.Signal) error {
	// By name, since the numbers differ between systems.
	names := map[syscall.Signal]string{syscall.SIGKILL: "KILL", syscall.SIGTERM: "TERM", syscall.SIGSTOP: "STOP", syscall.SIGCONT: "CONT"}
	_, err := Run(r, fmt.Sprintf("kill -s %s %[2]d || [ ! -d /proc/%[2]d ]", names[signal], pid))
	return err
}

func openSSH(set *Set, options Options) error {
	if len(options.SSHHosts) < options.Count {
		return fmt.Errorf("--ssh-hosts names %d machines, and %d nodes need one each", len(options.SSHHosts), options.Count)
	}
	sockets, err := set.tempDir()
	if err != nil {
		return err
	}
	for i, entry := range options.SSHHosts[:options.Count] {
		name, ip, named := strings.Cut(entry, "=")
		if !named {
			ip = name
		}
		if addr, err := netip.ParseAddr(ip); err != nil || !addr.Is4() {
			return fmt.Errorf("--ssh-hosts: %q is neither an IPv4 address nor NAME=ADDRESS", entry)
		}
		// One connection carries every command, so that a signal costs no handshake.
		args := []string{"-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=5",
			"-o", "ControlMaster=auto", "-o", "ControlPersist=5", "-S", filepath.Join(sockets, fmt.Sprint(i))}
		if options.SSHConfig != "" {
			args = append(args, "-F", options.SSHConfig)
		}
		host := remote{place: Place{IP: ip, Port: defaultPort}, ssh: append(args, "--", name)}
		if err := host.install(set, options.Binaries); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		set.Hosts = append(set.Hosts, host)
	}
	return nil
}

func (r *remote) install(set *Set, binaries Binaries) error {
	out, err := Run(r, "mktemp -d /var/tmp/jepsen-XXXXXX")
	if err != nil {
		return err
	}
	dir := strings.TrimSpace(out)
	if path.Dir(dir) != "/var/tmp" {
		return fmt.Errorf("mktemp printed %q: the login must print nothing of its own", out)
	}
	set.onClose(func() error {
		_, err := Run(r, "rm -rf "+Quote(dir))
		return err
	})
	r.place.Dir, r.place.Disk, r.place.Binaries.Today = dir, path.Join(dir, "disk"), path.Join(dir, "ticketd")
	if _, err := Run(r, "mkdir "+Quote(r.place.Disk)); err != nil {
		return err
	}
	if binaries.Released != "" {
		r.place.Binaries.Released = path.Join(dir, "ticketd-released")
		if err := r.upload(binaries.Released, r.place.Binaries.Released); err != nil {
			return err
		}
	}
	return r.upload(binaries.Today, r.place.Binaries.Today)
}

func (r *remote) upload(binary, to string) error {
	file, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd := r.Command(fmt.Sprintf("cat > %[1]s && chmod +x %[1]s", Quote(to)))
	cmd.Stdin = file
	_, err = launch.Output(cmd)
	return err
}
