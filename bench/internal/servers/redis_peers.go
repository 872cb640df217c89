package servers

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// RedisSentinel starts a real Sentinel that knows this Redis as mymaster, and returns its address.
func (h *Host) RedisSentinel(master string) (addr string, err error) {
	return h.configured("redis-server", []string{"CONFIG", "--sentinel"}, func(addr string) string {
		ip, port, _ := net.SplitHostPort(addr)
		return fmt.Sprintf("bind %s\nport %s\nsentinel monitor mymaster %s 1\n", ip, port, strings.Replace(master, ":", " ", 1))
	})
}

// HAProxy starts HAProxy with a configuration that listens on the address that it is given.
func (h *Host) HAProxy(config func(addr string) string) (addr string, err error) {
	return h.configured("haproxy", []string{"-db", "-f", "CONFIG"}, config)
}

// configured starts a server of a package of the same name. CONFIG in args stands for its file.
func (h *Host) configured(program string, args []string, config func(addr string) string) (addr string, err error) {
	path, err := Find(program, program)
	if err != nil {
		return "", err
	}
	dir, err := h.TempDir(program)
	if err != nil {
		return "", err
	}
	addrs, err := h.addrs(1)
	if err != nil {
		return "", err
	}
	file, command := filepath.Join(dir, "config"), []string{path}
	if err := os.WriteFile(file, []byte(config(addrs[0])), 0o600); err != nil {
		return "", err
	}
	for _, arg := range args {
		command = append(command, strings.Replace(arg, "CONFIG", file, 1))
	}
	p := h.newProcess(dir, command...)
	if err := p.Start(); err != nil {
		return "", err
	}
	return addrs[0], h.await(program, []*Process{p}, listening(addrs[0]))
}

// Shell runs a script as an operator of the cluster would, until a command fails.
// The cluster must not be secure. variables read NAME=VALUE.
func (c *Ticketd) Shell(script string, variables ...string) (output string, err error) {
	binary, err := c.host.buildTicketd()
	if err != nil {
		return "", err
	}
	dir, err := c.host.TempDir("shell")
	if err != nil {
		return "", err
	}
	args := append([]string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "TICKETD_ADDR=" + c.URL(0)}, variables...)
	return c.host.Run("env", append(args, "sh", "-ec", "cd \"$0\"\n"+script, dir)...)
}
