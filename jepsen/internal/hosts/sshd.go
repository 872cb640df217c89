package hosts

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"
)

// openSSHD tries out the ssh hosts where there are no other machines: it starts
// an sshd with throw-away keys in each network namespace, and logs in to those.
func openSSHD(set *Set, options Options) error {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		return err
	}
	machines := &Set{}
	if err := openNamespaces(machines, options); err != nil {
		return err
	}
	// The sandbox has a /run of its own.
	if _, err := Run(local{}, `mkdir /run/sshd /run/keys; cd /run/keys
		ssh-keygen -q -t ed25519 -N '' -f host
		ssh-keygen -q -t ed25519 -N '' -f user
		echo "* $(cat host.pub)" > known
		printf '%s\n' 'User root' 'IdentityFile /run/keys/user' 'IdentitiesOnly yes' 'UserKnownHostsFile /run/keys/known' > config`); err != nil {
		return err
	}
	options.SSHConfig, options.SSHHosts = "/run/keys/config", nil
	for _, machine := range machines.Hosts {
		if _, err := Start(machine, os.Stderr, sshd, "-D", "-e", "-f", "/dev/null", "-h", "/run/keys/host",
			"-o", "AuthorizedKeysFile=/run/keys/user.pub", "-o", "PasswordAuthentication=no", "-o", "LogLevel=FATAL"); err != nil {
			return err
		}
		if err := awaitListener(net.JoinHostPort(machine.Place().IP, "22")); err != nil {
			return err
		}
		options.SSHHosts = append(options.SSHHosts, machine.Place().IP)
	}
	return openSSH(set, options)
}

func awaitListener(addr string) error {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("sshd did not start: %w", err)
		}
	}
}
